/* Both run as one thread. */
#pragma once

#include "kernels/cuda/device.cuh"
#include "kernels/verify.h"

KERNEL void count_launch(uint64_t *counter)
{
    ++*counter;
}

KERNEL void count_check(const uint64_t *counters, struct slots slots, uint64_t launches,
                        struct tally *tally)
{
    for (uint64_t slot = 0; slot < slots.count; slot++)
        tally_note(tally, slot * slots.stride,
                   launches > 0 && counters[slot * slots.stride] + 1 == launches);
}
