/* Our own f32 matrix products, of any shape. The matrices are dense and aligned to 16 bytes. */
#pragma once

#include "kernels/kernel.h"

/* In both, c (m, n) = a (m, k) b (k, n), row-major. The first is the textbook loop: a baseline. */
KERNEL_API int kernel_matmul_naive(struct queue queue, const float *a, const float *b, float *c,
                                   struct shape shape);
KERNEL_API int kernel_matmul_tiled(struct queue queue, const float *a, const float *b, float *c,
                                   struct shape shape);
