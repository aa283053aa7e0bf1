#include "backend/cuda/cublas.h"

enum status blas_status(cublasStatus_t code, const char *call)
{
    if (code == CUBLAS_STATUS_SUCCESS)
        return STATUS_OK;
    return FAIL(code == CUBLAS_STATUS_NOT_SUPPORTED ? STATUS_UNSUPPORTED : STATUS_FAULT,
                "%s: %s (cuBLAS error %d)", call, cublasLtGetStatusString(code), (int)code);
}

enum status descriptors_prefer(struct descriptors *d, uint64_t workspace_bytes)
{
    /* Split-K partial sums that are kept in a narrow output type lose accuracy. */
    uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    TRY(BLAS(cublasLtMatmulPreferenceCreate, &d->preference));
    TRY(BLAS(cublasLtMatmulPreferenceSetAttribute, d->preference,
             CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes, sizeof workspace_bytes));
    return BLAS(cublasLtMatmulPreferenceSetAttribute, d->preference,
                CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions);
}

enum status descriptors_choose(const struct descriptors *d, cublasLtHandle_t handle, int most,
                               cublasLtMatmulHeuristicResult_t *found, int *count)
{
    TRY(BLAS(cublasLtMatmulAlgoGetHeuristic, handle, d->operation, d->b, d->a, d->c, d->c,
             d->preference, most, found, count));
    if (*count == 0)
        return FAIL(STATUS_UNSUPPORTED, "cuBLASLt has no algorithm for this type and shape");
    return STATUS_OK;
}

void descriptors_destroy(struct descriptors *d)
{
    const cublasLtMatrixLayout_t layouts[] = {d->a, d->b, d->c};
    for (int i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i])
            cublasLtMatrixLayoutDestroy(layouts[i]);
    if (d->preference)
        cublasLtMatmulPreferenceDestroy(d->preference);
    if (d->operation)
        cublasLtMatmulDescDestroy(d->operation);
}
