/* Shared by the two users of cuBLASLt. It is column-major, so they compute C' = B' A' on our
 * row-major matrices as they lie. */
#pragma once

#include <cublasLt.h>

#include "lane/backend/cuda/runtime.h"

enum { CANDIDATES_MAX = 8 };

/* An algorithm that the library's heuristic offered. It may still refuse to launch. */
struct candidate {
    cublasLtMatmulAlgo_t algorithm;
    enum { CANDIDATE_UNTRIED, CANDIDATE_WORKS, CANDIDATE_REFUSED } state;
};

/* All that describes one form of product. `a` and `b` are ours, not cuBLASLt's. */
struct descriptors {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, b, c;
    cublasLtMatmulPreference_t preference;
    struct candidate candidates[CANDIDATES_MAX]; /* the library's favourite first */
    int candidate_count;
};

/* c = alpha a b + beta addend, and where it runs. */
struct product_call {
    cublasLtHandle_t handle;
    const void *alpha, *a, *b, *beta, *addend;
    void *c, *workspace;
    uint64_t workspace_bytes;
    struct stream *stream;
};

enum status blas_status(cublasStatus_t code, const char *call);
#define BLAS(function, ...) blas_status(function(__VA_ARGS__), #function)

enum status descriptors_prefer(struct descriptors *descriptors, uint64_t workspace_bytes);
/* Finds up to `most` candidates. STATUS_UNSUPPORTED if the library has none. */
enum status descriptors_choose(struct descriptors *descriptors, cublasLtHandle_t handle, int most);
/* With that candidate. One that is refused at its first launch is passed over for the next. */
enum status descriptors_multiply(struct descriptors *descriptors, int choice,
                                 const struct product_call *call);
void descriptors_destroy(struct descriptors *descriptors);
