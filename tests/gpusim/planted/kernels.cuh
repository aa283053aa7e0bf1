/* Kernels that are right or wrong on request. */
#pragma once

#include "kernels/cuda/device.cuh"

enum { COUNT = 64 };

KERNEL void count_up(float *out, int count)
{
    if ((int)threadIdx.x < count)
        out[threadIdx.x] = (float)threadIdx.x;
}

KERNEL void copy_four(float *out, const float *in)
{
    *(float4 *)out = *(const float4 *)in;
}

/* Reverses twice through shared memory. Either barrier can be left out. */
KERNEL void reverse_twice(float *data, int without_barrier)
{
    __shared__ float tile[COUNT];
    float value = data[threadIdx.x];
    for (int pass = 0; pass < 2; pass++) {
        tile[threadIdx.x] = value;
        if (without_barrier != 1)
            __syncthreads();
        value = tile[COUNT - 1 - threadIdx.x];
        if (without_barrier != 2)
            __syncthreads();
    }
    data[threadIdx.x] = value;
}

/* Neighbours trade values and trade them back. Lanes from `lanes` on leave before that. */
KERNEL void trade_twice(float *data, int lanes)
{
    if ((int)threadIdx.x < lanes)
        data[threadIdx.x] = __shfl_xor_sync(~0U, __shfl_xor_sync(~0U, data[threadIdx.x], 1), 1);
}
