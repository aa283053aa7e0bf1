/* Device code lives in .cuh files and its launchers in .cu files, so that the same kernels can be
 * compiled for another target. Kernels have C names, which profilers show as they are. */
#pragma once

#include "kernels/kernel.h"

#ifndef KERNEL
#define KERNEL extern "C" __global__
#endif

static __device__ __forceinline__ uint64_t grid_thread(void)
{
    return (uint64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

static __device__ __forceinline__ uint64_t grid_threads(void)
{
    return (uint64_t)gridDim.x * blockDim.x;
}

static inline unsigned blocks_for(uint64_t items, uint64_t per_block)
{
    uint64_t blocks = (items + per_block - 1) / per_block;
    if (blocks == 0)
        return 1;
    /* Past the limit, ask for a grid that CUDA refuses, not for one that wrapped around. */
    return blocks > INT32_MAX ? UINT32_MAX : (unsigned)blocks;
}
