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

#ifndef F64
#define F64 128, 64
#define F64B 2
#define Q64 64, 64
#define Q64B 3
#define K64 64, 64
#define K64B 2
#define F128 128, 64
#define F128B 1
#define Q128 64, 32
#define K128 64, 32
#endif
using wgmma_64 = attention_plan<wgmma_cores, 64, F64>;
using wgmma_64_queries = attention_plan<wgmma_cores, 64, Q64>;
using wgmma_64_keys = attention_plan<wgmma_cores, 64, K64>;
using wgmma_128 = attention_plan<wgmma_cores, 128, F128>;
using wgmma_128_queries = attention_plan<wgmma_cores, 128, Q128>;
using wgmma_128_keys = attention_plan<wgmma_cores, 128, K128>;

ATTENTION_KERNELS(wgmma_64, wgmma_64, F64B, wgmma_64_queries, Q64B, wgmma_64_keys, K64B)
ATTENTION_KERNELS(wgmma_128, wgmma_128, F128B, wgmma_128_queries, 1, wgmma_128_keys, 1)
