#include "kernels/count.h"

#include "kernels/cuda/count.cuh"

int kernel_count(struct queue queue, uint64_t *counter)
{
    count_launch<<<1, 1, 0, (cudaStream_t)queue.stream>>>(counter);
    return cudaGetLastError();
}

int kernel_count_check(struct queue queue, const uint64_t *counters, struct slots slots,
                       uint64_t launches, struct tally *tally)
{
    count_check<<<1, 1, 0, (cudaStream_t)queue.stream>>>(counters, slots, launches, tally);
    return cudaGetLastError();
}
