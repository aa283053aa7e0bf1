/* Our own matrix products: c (m, n) = a (m, k) b (k, n). The matrices are row-major, dense and
 * aligned to 16 bytes. */
#pragma once

#include "kernels/kernel.h"

/* f32, of any shape. The first is the textbook loop: a baseline. */
KERNEL_API int kernel_matmul_naive(struct queue queue, const float *a, const float *b, float *c,
                                   struct shape shape);
KERNEL_API int kernel_matmul_tiled(struct queue queue, const float *a, const float *b, float *c,
                                   struct shape shape);

/* Rows move 16 bytes at a time, so n and k are multiples of this. */
enum { TENSOR_GRANULE = 8 };

/* bf16, summed in f32. The queue must have tensor cores for bf16. */
KERNEL_API int kernel_matmul_tensor(struct queue queue, const void *a, const void *b, void *c,
                                    struct shape shape);
