/* Fused attention on mma.sync. Each warp makes its own products, and they are done at once. */
#pragma once

#include "kernels/cuda/sm80/attention_passes.cuh"

struct mma_cores {
    template <int Rows, int Depth>
    INLINED void by_transpose(float (&sums)[Rows / 2], const fragments<Depth> &a,
                              tile<Rows, Depth> from)
    {
        UNROLLED (i, Rows / 2)
            sums[i] = 0;
        UNROLLED (k, Depth / STEP) {
            UNROLLED (n, Rows / STEP) {
                uint32_t b[4];
                from.load_b_transposed(b, n * STEP, k * STEP);
                mma_sync(&sums[8 * n], a.at[k], b[0], b[1]);
                mma_sync(&sums[8 * n + 4], a.at[k], b[2], b[3]);
            }
        }
    }

    template <int Rows, int Depth>
    INLINED void add_product(float (&sums)[Depth / 2], const fragments<Rows> &a,
                             tile<Rows, Depth> from)
    {
        UNROLLED (k, Rows / STEP) {
            UNROLLED (n, Depth / STEP) {
                uint32_t b[4];
                from.load_b(b, k * STEP, n * STEP);
                mma_sync(&sums[8 * n], a.at[k], b[0], b[1]);
                mma_sync(&sums[8 * n + 4], a.at[k], b[2], b[3]);
            }
        }
    }

    template <int Pending, int Count> INLINED void finish(float (&)[Count])
    {
    }

    INLINED void tiles_landed(void)
    {
    }
};

/* None takes more than 99 KB of shared memory, which is all that sm_86, sm_89 and sm_120 have. */
using mma_64 = attention_plan<mma_cores, 64, 64, 64>;
using mma_128 = attention_plan<mma_cores, 128, 64, 64>;
using mma_128_backward = attention_plan<mma_cores, 128, 64, 32>;

ATTENTION_KERNELS(mma_64, mma_64, 3, mma_64, 2, mma_64, 2)
ATTENTION_KERNELS(mma_128, mma_128, 2, mma_128_backward, 2, mma_128_backward, 2)
