#include "kernels/vecadd.h"

#include "kernels/cuda/vecadd.cuh"

static const unsigned block_threads[] = {256, 128, 512, VECADD_THREADS_MAX};

int kernel_vecadd_choices(void)
{
    return sizeof block_threads / sizeof *block_threads;
}

int kernel_vecadd(struct queue queue, int choice, const float *a, const float *b, float *c,
                  uint64_t count)
{
    unsigned threads = block_threads[choice],
             blocks = blocks_for(count, 4 * threads * VECADD_LOADS);
    vecadd<<<blocks, threads, 0, (cudaStream_t)queue.stream>>>(a, b, c, count);
    return cudaGetLastError();
}
