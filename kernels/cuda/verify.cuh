/* Untimed, so plain: grid-stride loops, and one atomic for each thread. */
#pragma once

#include "kernels/cuda/device.cuh"
#include "kernels/verify.h"

static __device__ __forceinline__ void tally_add(struct tally *total, struct tally own)
{
    if (own.right)
        atomicAdd(&total->right, own.right);
    if (own.first_wrong != UINT64_MAX)
        atomicMin(&total->first_wrong, own.first_wrong);
}

KERNEL void pattern_fill(float *data, uint64_t count, struct pattern pattern)
{
    for (uint64_t i = grid_thread(); i < count; i += grid_threads())
        data[i] = pattern_at(pattern, i);
}

KERNEL void pattern_check(const float *data, struct slots slots, struct pattern pattern,
                          struct tally *tally)
{
    struct tally own = {0, UINT64_MAX};
    for (uint64_t i = grid_thread(); i < slots.count * slots.length; i += grid_threads()) {
        const uint64_t index = i / slots.length * slots.stride + i % slots.length;
        tally_note(&own, pattern.base + index, data[index] == pattern_at(pattern, index));
    }
    tally_add(tally, own);
}

KERNEL void operand_fill(void *data, struct slots slots, struct operand operand)
{
    for (uint64_t i = grid_thread(); i < slots.count * slots.length; i += grid_threads())
        dtype_store(operand.dtype, data, i / slots.length * slots.stride + i % slots.length,
                    operand_stored_at(operand, i % slots.length));
}

KERNEL void product_check(const void *data, struct slots slots, struct product product,
                          const double *reference, struct tally *tally)
{
    struct tally own = {0, UINT64_MAX};
    for (uint64_t i = grid_thread(); i < slots.count * slots.length; i += grid_threads()) {
        const uint64_t offset = i % slots.length, index = i / slots.length * slots.stride + offset;
        const uint64_t row = product.first_row + offset / product.columns;
        const uint64_t column = product.first_column + offset % product.columns;
        const double expected = reference[row % PERIOD_A * PERIOD_B + column % PERIOD_B];
        tally_note(&own, product.base + index,
                   product_matches(product, dtype_load(product.dtype, data, index), expected));
    }
    tally_add(tally, own);
}
