#include "lane/backend/cuda/cublas.h"

enum status blas_status(cublasStatus_t code, const char *call)
{
    if (code == CUBLAS_STATUS_SUCCESS)
        return STATUS_OK;
    failure_set("%s: %s (cuBLAS error %d)", call, cublasLtGetStatusString(code), (int)code);
    failure_attach(failure_of_code(LIBRARY_CUBLAS, (int)code));
    return code == CUBLAS_STATUS_NOT_SUPPORTED ? STATUS_UNSUPPORTED : STATUS_FAULT;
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

enum status descriptors_choose(struct descriptors *d, cublasLtHandle_t handle, int most)
{
    cublasLtMatmulHeuristicResult_t found[CANDIDATES_MAX];
    TRY(BLAS(cublasLtMatmulAlgoGetHeuristic, handle, d->operation, d->b, d->a, d->c, d->c,
             d->preference, most, found, &d->candidate_count));
    if (d->candidate_count == 0)
        return FAIL(STATUS_UNSUPPORTED, "cuBLASLt has no algorithm for this type and shape");
    for (int i = 0; i < d->candidate_count; i++)
        d->candidates[i] =
            (struct candidate){.algorithm = found[i].algo, .state = CANDIDATE_UNTRIED};
    return STATUS_OK;
}

enum status descriptors_multiply(struct descriptors *d, int choice, const struct product_call *call)
{
    cublasStatus_t failure = CUBLAS_STATUS_NOT_SUPPORTED;
    for (int i = 0; i < d->candidate_count; i++) {
        struct candidate *candidate = &d->candidates[(choice + i) % d->candidate_count];
        if (candidate->state == CANDIDATE_REFUSED)
            continue;
        const cublasStatus_t code =
            cublasLtMatmul(call->handle, d->operation, call->alpha, call->b, d->b, call->a, d->a,
                           call->beta, call->addend, d->c, call->c, d->c, &candidate->algorithm,
                           call->workspace, call->workspace_bytes, call->stream->handle);
        /* If one that has worked now fails, the fault is the GPU's. */
        if (code == CUBLAS_STATUS_SUCCESS || candidate->state == CANDIDATE_WORKS) {
            candidate->state = CANDIDATE_WORKS;
            return blas_status(code, "cublasLtMatmul");
        }
        candidate->state = CANDIDATE_REFUSED;
        if (code != CUBLAS_STATUS_NOT_SUPPORTED)
            failure = code;
        (void)cudaGetLastError(); /* or our next kernel would take the blame for a failed launch */
    }
    return blas_status(failure, "cublasLtMatmul");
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
