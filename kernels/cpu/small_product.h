/* A product of f32 matrices of which one fits in a core's cache, on the calling thread. At these
 * sizes OpenBLAS's AVX2 code spends too much of its time on copying. */
#pragma once

#include "kernels/kernel.h"

/* c (m, n) = a (m, k) b (k, n) + addend (m, n) + bias (n), row-major. */
struct small_product {
    struct shape shape;
    const float *a, *b;
    float *c;
    uint64_t a_lead, b_lead, c_lead;
    bool a_transposed, b_transposed;
    const float *addend,
        *bias; /* either may be NULL; the addend is laid out as c is, and may be c */
};

/* False, with nothing done, for shapes and CPUs that are better left to OpenBLAS. */
bool small_product_run(const struct small_product *product);
