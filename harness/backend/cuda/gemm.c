/* cuBLASLt is column-major, so it computes C' = B' A' on our row-major matrices as they lie. */
#include "backend/gemm.h"

#include <cublasLt.h>
#include <stdlib.h>

#include "backend/cuda/runtime.h"

enum { CANDIDATES_MAX = 8 };

struct gemm {
    enum dtype dtype;
    struct shape shape;
    struct stream *stream;
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, b, c;
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t candidates[CANDIDATES_MAX];
    int candidate_count;
    void *workspace;
    uint64_t workspace_bytes;
};

static const struct {
    cudaDataType_t data;
    cublasComputeType_t compute;
} types[DTYPE_COUNT] = {
    [DTYPE_F32] = {CUDA_R_32F, CUBLAS_COMPUTE_32F},
    [DTYPE_F64] = {CUDA_R_64F, CUBLAS_COMPUTE_64F},
    [DTYPE_TF32] = {CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32},
    [DTYPE_F16] = {CUDA_R_16F, CUBLAS_COMPUTE_32F},
    [DTYPE_BF16] = {CUDA_R_16BF, CUBLAS_COMPUTE_32F},
    [DTYPE_FP8] = {CUDA_R_8F_E4M3, CUBLAS_COMPUTE_32F},
};

static enum status blas_status(cublasStatus_t code, const char *call)
{
    if (code == CUBLAS_STATUS_SUCCESS)
        return STATUS_OK;
    return FAIL(code == CUBLAS_STATUS_NOT_SUPPORTED ? STATUS_UNSUPPORTED : STATUS_FAULT,
                "%s: %s (cuBLAS error %d)", call, cublasLtGetStatusString(code), (int)code);
}
#define BLAS(function, ...) blas_status(function(__VA_ARGS__), #function)

static enum status describe(struct gemm *gemm)
{
    const struct shape s = gemm->shape;
    cudaDataType_t in = types[gemm->dtype].data, out = types[dtype_of_product(gemm->dtype)].data;
    TRY(BLAS(cublasLtCreate, &gemm->handle));
    TRY(BLAS(cublasLtMatmulDescCreate, &gemm->operation, types[gemm->dtype].compute,
             gemm->dtype == DTYPE_F64 ? CUDA_R_64F : CUDA_R_32F));
    if (gemm->dtype == DTYPE_FP8) {
        int32_t transpose = CUBLAS_OP_T;
        TRY(BLAS(cublasLtMatmulDescSetAttribute, gemm->operation, CUBLASLT_MATMUL_DESC_TRANSA,
                 &transpose, sizeof transpose));
        TRY(BLAS(cublasLtMatrixLayoutCreate, &gemm->b, in, s.k, s.n, (int64_t)s.k));
    } else {
        TRY(BLAS(cublasLtMatrixLayoutCreate, &gemm->b, in, s.n, s.k, (int64_t)s.n));
    }
    TRY(BLAS(cublasLtMatrixLayoutCreate, &gemm->a, in, s.k, s.m, (int64_t)s.k));
    return BLAS(cublasLtMatrixLayoutCreate, &gemm->c, out, s.n, s.m, (int64_t)s.n);
}

static enum status list_candidates(struct gemm *gemm)
{
    uint64_t workspace_bytes = gemm->workspace_bytes;
    /* Split-K partial sums that are kept in a narrow output type lose accuracy. */
    uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    TRY(BLAS(cublasLtMatmulPreferenceCreate, &gemm->preference));
    TRY(BLAS(cublasLtMatmulPreferenceSetAttribute, gemm->preference,
             CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes, sizeof workspace_bytes));
    TRY(BLAS(cublasLtMatmulPreferenceSetAttribute, gemm->preference,
             CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions));
    TRY(BLAS(cublasLtMatmulAlgoGetHeuristic, gemm->handle, gemm->operation, gemm->b, gemm->a,
             gemm->c, gemm->c, gemm->preference, CANDIDATES_MAX, gemm->candidates,
             &gemm->candidate_count));
    if (gemm->candidate_count == 0)
        return FAIL(STATUS_UNSUPPORTED, "cuBLASLt has no algorithm for this type and shape");
    return STATUS_OK;
}

enum status gemm_create(struct stream *stream, enum dtype dtype, struct shape shape,
                        void *workspace, uint64_t workspace_bytes, struct gemm **gemm)
{
    struct gemm *fresh = allocate(1, sizeof *fresh);
    *fresh = (struct gemm){.dtype = dtype,
                           .shape = shape,
                           .stream = stream,
                           .workspace = workspace,
                           .workspace_bytes = workspace_bytes};
    enum status status = describe(fresh);
    if (status == STATUS_OK)
        status = list_candidates(fresh);
    if (status == STATUS_OK)
        *gemm = fresh;
    else
        gemm_destroy(fresh);
    return status;
}

int gemm_choices(const struct gemm *gemm)
{
    return gemm->candidate_count;
}

enum status gemm_run(struct gemm *gemm, int choice, const void *a, const void *b, void *c)
{
    static const double doubles[] = {0, 1};
    static const float floats[] = {0, 1};
    bool wide = gemm->dtype == DTYPE_F64;
    const void *zero = wide ? (const void *)&doubles[0] : &floats[0];
    const void *one = wide ? (const void *)&doubles[1] : &floats[1];
    return BLAS(cublasLtMatmul, gemm->handle, gemm->operation, one, b, gemm->b, a, gemm->a, zero, c,
                gemm->c, c, gemm->c, &gemm->candidates[choice].algo, gemm->workspace,
                gemm->workspace_bytes, gemm->stream->handle);
}

void gemm_destroy(struct gemm *gemm)
{
    const cublasLtMatrixLayout_t layouts[] = {gemm->a, gemm->b, gemm->c};
    for (int i = 0; i < 3; i++)
        if (layouts[i])
            cublasLtMatrixLayoutDestroy(layouts[i]);
    if (gemm->preference)
        cublasLtMatmulPreferenceDestroy(gemm->preference);
    if (gemm->operation)
        cublasLtMatmulDescDestroy(gemm->operation);
    if (gemm->handle)
        cublasLtDestroy(gemm->handle);
    free(gemm);
}
