/* Shared by the two users of cuBLASLt. It is column-major, so they compute C' = B' A' on our
 * row-major matrices as they lie. */
#pragma once

#include <cublasLt.h>

#include "backend/cuda/runtime.h"

/* All that describes one form of product. `a` and `b` are ours, not cuBLASLt's. */
struct descriptors {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, b, c;
    cublasLtMatmulPreference_t preference;
};

enum status blas_status(cublasStatus_t code, const char *call);
#define BLAS(function, ...) blas_status(function(__VA_ARGS__), #function)

enum status descriptors_prefer(struct descriptors *descriptors, uint64_t workspace_bytes);
/* Up to `most` algorithms, the library's favourite first. STATUS_UNSUPPORTED if it has none. */
enum status descriptors_choose(const struct descriptors *descriptors, cublasLtHandle_t handle,
                               int most, cublasLtMatmulHeuristicResult_t *found, int *count);
void descriptors_destroy(struct descriptors *descriptors);
