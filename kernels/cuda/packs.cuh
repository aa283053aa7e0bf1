/* PACK neighbours in registers, moved with 16-byte accesses, and sums over a warp or a block. The
 * element type is a parameter that all threads share, so its branches cost nothing. */
#pragma once

#include <cuda_bf16.h>

#include "kernels/cuda/device.cuh"
#include "kernels/transformer.h"

#define INLINED static __device__ __forceinline__
#define EACH(i) _Pragma("unroll") for (int i = 0; i < PACK; i++)

enum { WARP = 32, WARPS_MAX = 32 };

struct pack {
    float at[PACK];
};

INLINED pack pack_load(enum dtype dtype, const void *data, uint64_t index)
{
    if (dtype == DTYPE_F32) {
        const float4 *from = (const float4 *)((const float *)data + index);
        const float4 a = from[0], b = from[1];
        return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
    }
    const uint4 bits = *(const uint4 *)((const uint16_t *)data + index);
    const unsigned pairs[] = {bits.x, bits.y, bits.z, bits.w};
    pack out;
    EACH (i)
        out.at[i] = __uint_as_float(i % 2 ? pairs[i / 2] & 0xffff0000 : pairs[i / 2] << 16);
    return out;
}

INLINED unsigned narrow_pair(float low, float high)
{
    const __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
    return pair.x | (unsigned)pair.y << 16;
}

INLINED void pack_store(enum dtype dtype, void *data, uint64_t index, const pack &p)
{
    if (dtype == DTYPE_F32) {
        float4 *to = (float4 *)((float *)data + index);
        to[0] = make_float4(p.at[0], p.at[1], p.at[2], p.at[3]);
        to[1] = make_float4(p.at[4], p.at[5], p.at[6], p.at[7]);
    } else {
        *(uint4 *)((uint16_t *)data + index) =
            make_uint4(narrow_pair(p.at[0], p.at[1]), narrow_pair(p.at[2], p.at[3]),
                       narrow_pair(p.at[4], p.at[5]), narrow_pair(p.at[6], p.at[7]));
    }
}

/* Every thread of the warp calls it, and gets the result. */
template <class T, class Combine> INLINED T over_warp(T value, Combine combine)
{
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(0xffffffff, value, distance));
    return value;
}

/* The same for a one-dimensional block of whole warps. */
template <class T, class Combine> INLINED T over_block(T value, Combine combine, T *shared)
{
    value = over_warp(value, combine);
    if (threadIdx.x % WARP == 0)
        shared[threadIdx.x / WARP] = value;
    __syncthreads();
    value = shared[0];
    for (unsigned warp = 1; warp < blockDim.x / WARP; warp++)
        value = combine(value, shared[warp]);
    return value;
}

struct add {
    template <class T> __device__ T operator()(T a, T b) const
    {
        return a + b;
    }
};

struct larger {
    __device__ float operator()(float a, float b) const
    {
        return fmaxf(a, b);
    }
};
