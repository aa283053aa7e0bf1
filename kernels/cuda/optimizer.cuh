/* Bound by memory. The sums run on PARTIAL_SUMS blocks whatever the GPU, and use no atomics. */
#pragma once

#include "kernels/cuda/packs.cuh"
#include "kernels/optimizer.h"

KERNEL void normal_fill(float *data, uint64_t count, uint64_t key, float mean, float deviation)
{
    if (grid_thread() < count)
        data[grid_thread()] = mean + normal_at(key, grid_thread(), deviation);
}

/* Writes the block's sum of term(index) over its packs. */
template <class T, class Term>
INLINED void sum_packs(uint64_t count, T *partials, T *shared, Term term)
{
    T sum = 0;
    for (uint64_t index = grid_thread() * PACK; index < count; index += grid_threads() * PACK)
        sum += term(index);
    if ((uint64_t)blockIdx.x * blockDim.x * PACK < count)
        sum = over_block(sum, add(), shared);
    if (threadIdx.x == 0)
        partials[blockIdx.x] = sum;
}

KERNEL void sum_squares(const float *data, uint64_t count, float *partials)
{
    __shared__ float sums[WARPS_MAX];
    sum_packs(count, partials, sums, [=](uint64_t index) {
        const pack x = pack_load(DTYPE_F32, data, index);
        float sum = 0;
        EACH (i)
            sum += x.at[i] * x.at[i];
        return sum;
    });
}

KERNEL void checksum(const uint64_t *words, uint64_t count, uint64_t *partials)
{
    __shared__ uint64_t sums[WARPS_MAX];
    sum_packs(count, partials, sums, [=](uint64_t index) {
        uint64_t sum = 0;
        for (uint64_t i = index / 2; i < (index + PACK) / 2; i++)
            sum += scramble(words[i], i);
        return sum;
    });
}

KERNEL void adamw_update(struct adamw how, uint64_t count, float *weights, float *gradients,
                         float *means, float *variances, void *narrow)
{
    const uint64_t index = grid_thread() * PACK;
    if (index >= count)
        return;
    const pack g = pack_load(DTYPE_F32, gradients, index);
    pack w = pack_load(DTYPE_F32, weights, index), m = pack_load(DTYPE_F32, means, index);
    pack v = pack_load(DTYPE_F32, variances, index);
    EACH (i)
        adamw_apply(how, index >= how.first_decayed, g.at[i], &w.at[i], &m.at[i], &v.at[i]);
    pack_store(DTYPE_F32, gradients, index, {});
    pack_store(DTYPE_F32, means, index, m);
    pack_store(DTYPE_F32, variances, index, v);
    if (narrow)
        pack_store(DTYPE_BF16, narrow, index, w);
    pack_store(DTYPE_F32, weights, index, w);
}

KERNEL void narrow_weights(const float *data, uint64_t count, void *narrow)
{
    const uint64_t index = grid_thread() * PACK;
    if (index < count)
        pack_store(DTYPE_BF16, narrow, index, pack_load(DTYPE_F32, data, index));
}
