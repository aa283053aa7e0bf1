/* The CPU's own f32 matrix product, for `--variants tiled` and for training. It takes any shape and
 * any alignment. The order of each sum is fixed, so a result does not depend on how many threads
 * there are. */
#pragma once

#include "kernels/kernel.h"

/* c (m, n) = a (m, k) b (k, n) + addend (m, n) + bias (n), row-major, with k at least 1. */
struct cpu_product {
    struct shape shape;
    const float *a, *b;
    float *c;
    uint64_t a_lead, b_lead, c_lead; /* floats from one stored row to the next */
    bool a_transposed, b_transposed; /* it is stored as the transpose of what is multiplied */
    const float *addend;             /* NULL, c itself, or laid out as c */
    const float *bias;               /* may be NULL */
};

/* With the widest vectors that this CPU has. */
void product_run(int threads, const struct cpu_product *product);

/* How much of b is packed at a time on this CPU. It changes the speed, and never the result. */
enum { LEAST_BLOCK_FLOATS = 1 << 16, MOST_BLOCK_FLOATS = 1 << 18 };
uint64_t product_block_floats(void);

/* Each vector width, on the calling thread. The CPU must have the instructions. */
typedef void product_function(const struct cpu_product *product);
product_function product_portable, product_avx2, product_avx512;
