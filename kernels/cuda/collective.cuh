/* The collectives' inputs and checks, in the manner of verify.cuh. */
#pragma once

#include "kernels/collective.h"
#include "kernels/cuda/verify.cuh"

KERNEL void collective_fill(void *data, struct slots slots, struct collective_call call)
{
    for (uint64_t i = grid_thread(); i < slots.count * slots.length; i += grid_threads())
        dtype_store_bits(call.dtype, data, i / slots.length * slots.stride + i % slots.length,
                         collective_input_at(call, i % slots.length));
}

KERNEL void collective_check(const void *data, struct slots slots, struct collective_call call,
                             struct tally *tally)
{
    struct tally own = {0, UINT64_MAX};
    for (uint64_t i = grid_thread(); i < slots.count * slots.length; i += grid_threads()) {
        const uint64_t index = i / slots.length * slots.stride + i % slots.length;
        tally_note(&own, index,
                   dtype_load_bits(call.dtype, data, index) ==
                       collective_output_at(call, i % slots.length));
    }
    tally_add(tally, own);
}
