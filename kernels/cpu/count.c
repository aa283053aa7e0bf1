#include "kernels/count.h"

int kernel_count(struct queue queue, uint64_t *counter)
{
    (void)queue;
    ++*counter;
    return 0;
}

int kernel_count_check(struct queue queue, const uint64_t *counters, struct slots slots,
                       uint64_t launches, struct tally *tally)
{
    (void)queue;
    for (uint64_t slot = 0; slot < slots.count; slot++)
        tally_note(tally, slot * slots.stride,
                   launches > 0 && counters[slot * slots.stride] + 1 == launches);
    return 0;
}
