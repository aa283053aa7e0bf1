/* Bound by memory: 12 bytes for each addition. A block takes one contiguous tile. Each thread
 * issues all its 16-byte loads before its first store, so that they are in flight together. */
#pragma once

#include "kernels/cuda/device.cuh"

enum { VECADD_THREADS_MAX = 1024, VECADD_LOADS = 2 };

static __device__ __forceinline__ float4 add_four(float4 x, float4 y)
{
    return make_float4(x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w);
}

/* Without __restrict__ on purpose: it lets the compiler put a store between the loads. */
KERNEL void __launch_bounds__(VECADD_THREADS_MAX)
    vecadd(const float *a, const float *b, float *c, uint64_t count)
{
    const uint64_t tile = (uint64_t)blockDim.x * VECADD_LOADS, first = blockIdx.x * tile;
    if (4 * (first + tile) > count) { /* the last tile, if it is not whole */
#pragma unroll 1
        for (uint64_t i = 4 * first + threadIdx.x; i < count; i += blockDim.x)
            c[i] = a[i] + b[i];
        return;
    }
    float4 x[VECADD_LOADS], y[VECADD_LOADS];
#pragma unroll
    for (unsigned i = 0; i < VECADD_LOADS; i++) {
        x[i] = ((const float4 *)a)[first + i * blockDim.x + threadIdx.x];
        y[i] = ((const float4 *)b)[first + i * blockDim.x + threadIdx.x];
    }
#pragma unroll
    for (unsigned i = 0; i < VECADD_LOADS; i++)
        ((float4 *)c)[first + i * blockDim.x + threadIdx.x] = add_four(x[i], y[i]);
}
