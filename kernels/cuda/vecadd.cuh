/* Bound by memory: 12 bytes for each addition. A block takes one contiguous tile. Each thread
 * issues all its 16-byte loads before its first store, so that they are in flight together. */
#pragma once

#include "kernels/cuda/device.cuh"

enum { VECADD_THREADS_MAX = 1024, VECADD_LOADS = 2 };

KERNEL void __launch_bounds__(VECADD_THREADS_MAX)
    vecadd(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ c,
           uint64_t count)
{
    const uint64_t vectors = count / 4;
    const uint64_t first = (uint64_t)blockIdx.x * blockDim.x * VECADD_LOADS + threadIdx.x;
    float4 x[VECADD_LOADS] = {}, y[VECADD_LOADS] = {};
#pragma unroll
    for (unsigned i = 0; i < VECADD_LOADS; i++) {
        if (first + i * blockDim.x < vectors) {
            x[i] = ((const float4 *)a)[first + i * blockDim.x];
            y[i] = ((const float4 *)b)[first + i * blockDim.x];
        }
    }
#pragma unroll
    for (unsigned i = 0; i < VECADD_LOADS; i++)
        if (first + i * blockDim.x < vectors)
            ((float4 *)c)[first + i * blockDim.x] =
                make_float4(x[i].x + y[i].x, x[i].y + y[i].y, x[i].z + y[i].z, x[i].w + y[i].w);

    const uint64_t tail = 4 * vectors + threadIdx.x;
    if (blockIdx.x == 0 && tail < count)
        c[tail] = a[tail] + b[tail];
}
