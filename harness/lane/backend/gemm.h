/* The vendor's matrix product: cuBLASLt or OpenBLAS. */
#pragma once

#include "kernels/dtype.h"
#include "lane/backend/backend.h"

struct gemm;

/* A plan for one stream. STATUS_UNSUPPORTED if the library cannot do the type or shape here. */
enum status gemm_create(struct stream *stream, enum dtype dtype, struct shape shape,
                        void *workspace, uint64_t workspace_bytes, struct gemm **gemm);
/* How many algorithms the library offers, its own favourite first. */
int gemm_choices(const struct gemm *gemm);
/* Row-major and dense. For fp8, b is stored transposed (n x k), the one layout that GPUs run. */
enum status gemm_run(struct gemm *gemm, int choice, const void *a, const void *b, void *c);
void gemm_destroy(struct gemm *gemm);
