/* Fused attention on wgmma. Four warps make a product together, and read the tile only once. While
 * they wait for it, the SM's other warpgroups work out exponentials. */
#pragma once

#include "kernels/cuda/sm80/attention_passes.cuh"
#include "kernels/cuda/sm90a/descriptors.cuh"

struct wgmma_cores {
    template <int Rows, int Depth>
    INLINED void by_transpose(float (&sums)[Rows / 2], const fragments<Depth> &a,
                              tile<Rows, Depth> from)
    {
        wgmma_fence();
        UNROLLED (k, Depth / STEP)
            wgmma<false>(sums, a.at[k], descriptor(from, 0, k * STEP), k > 0);
        wgmma_commit();
    }

    template <int Rows, int Depth>
    INLINED void add_product(float (&sums)[Depth / 2], const fragments<Rows> &a,
                             tile<Rows, Depth> from)
    {
        wgmma_pin(sums);
        wgmma_fence();
        UNROLLED (k, Rows / STEP)
            wgmma<true>(sums, a.at[k], descriptor(from, k * STEP, 0), true);
        wgmma_commit();
    }

    template <int Pending, int Count> INLINED void finish(float (&sums)[Count])
    {
        wgmma_wait<Pending>();
        wgmma_pin(sums);
    }

    INLINED void tiles_landed(void)
    {
        fence_proxy_async();
    }
};

/* The forward pass does the least with each tile, so two warpgroups share it. */
using wgmma_64 = attention_plan<wgmma_cores, 64, 128, 64>;
using wgmma_64_backward = attention_plan<wgmma_cores, 64, 64, 64>;
using wgmma_128 = attention_plan<wgmma_cores, 128, 128, 64>;
using wgmma_128_backward = attention_plan<wgmma_cores, 128, 64, 32>;

ATTENTION_KERNELS(wgmma_64, wgmma_64, 2, wgmma_64_backward, 3, wgmma_64_backward, 2)
ATTENTION_KERNELS(wgmma_128, wgmma_128, 1, wgmma_128_backward, 2, wgmma_128_backward, 2)
