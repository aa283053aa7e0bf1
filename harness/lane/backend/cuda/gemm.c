#include "lane/backend/gemm.h"

#include <stdlib.h>

#include "lane/backend/cuda/cublas.h"

struct gemm {
    enum dtype dtype;
    struct shape shape;
    struct stream *stream;
    cublasLtHandle_t handle;
    struct descriptors descriptors;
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

static enum status describe(struct gemm *gemm)
{
    const struct shape s = gemm->shape;
    struct descriptors *d = &gemm->descriptors;
    cudaDataType_t in = types[gemm->dtype].data, out = types[dtype_of_product(gemm->dtype)].data;
    TRY(BLAS(cublasLtCreate, &gemm->handle));
    TRY(BLAS(cublasLtMatmulDescCreate, &d->operation, types[gemm->dtype].compute,
             gemm->dtype == DTYPE_F64 ? CUDA_R_64F : CUDA_R_32F));
    if (gemm->dtype == DTYPE_FP8) {
        int32_t transpose = CUBLAS_OP_T;
        TRY(BLAS(cublasLtMatmulDescSetAttribute, d->operation, CUBLASLT_MATMUL_DESC_TRANSA,
                 &transpose, sizeof transpose));
        TRY(BLAS(cublasLtMatrixLayoutCreate, &d->b, in, s.k, s.n, (int64_t)s.k));
    } else {
        TRY(BLAS(cublasLtMatrixLayoutCreate, &d->b, in, s.n, s.k, (int64_t)s.n));
    }
    TRY(BLAS(cublasLtMatrixLayoutCreate, &d->a, in, s.k, s.m, (int64_t)s.k));
    return BLAS(cublasLtMatrixLayoutCreate, &d->c, out, s.n, s.m, (int64_t)s.n);
}

static enum status list_candidates(struct gemm *gemm)
{
    TRY(descriptors_prefer(&gemm->descriptors, gemm->workspace_bytes));
    return descriptors_choose(&gemm->descriptors, gemm->handle, CANDIDATES_MAX);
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
    return gemm->descriptors.candidate_count;
}

enum status gemm_run(struct gemm *gemm, int choice, const void *a, const void *b, void *c)
{
    static const double doubles[] = {0, 1};
    static const float floats[] = {0, 1};
    bool wide = gemm->dtype == DTYPE_F64;
    const void *zero = wide ? (const void *)&doubles[0] : &floats[0];
    const void *one = wide ? (const void *)&doubles[1] : &floats[1];
    return descriptors_multiply(&gemm->descriptors, choice,
                                &(struct product_call){.handle = gemm->handle,
                                                       .alpha = one,
                                                       .a = a,
                                                       .b = b,
                                                       .beta = zero,
                                                       .addend = c,
                                                       .c = c,
                                                       .workspace = gemm->workspace,
                                                       .workspace_bytes = gemm->workspace_bytes,
                                                       .stream = gemm->stream});
}

void gemm_destroy(struct gemm *gemm)
{
    descriptors_destroy(&gemm->descriptors);
    if (gemm->handle)
        cublasLtDestroy(gemm->handle);
    free(gemm);
}
