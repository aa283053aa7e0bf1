#include "kernels/cuda/optimizer.cuh"

enum { THREADS = 256 };

#define BLOCKS(count) count, THREADS, 0, (cudaStream_t)queue.stream

int kernel_normal_fill(struct queue queue, float *data, uint64_t count, uint64_t key, float mean,
                       float deviation)
{
    normal_fill<<<BLOCKS(blocks_for(count, THREADS))>>>(data, count, key, mean, deviation);
    return cudaGetLastError();
}

int kernel_sum_squares(struct queue queue, const float *data, uint64_t count, float *partials)
{
    sum_squares<<<BLOCKS(PARTIAL_SUMS)>>>(data, count, partials);
    return cudaGetLastError();
}

int kernel_checksum(struct queue queue, const float *data, uint64_t count, uint64_t *partials)
{
    checksum<<<BLOCKS(PARTIAL_SUMS)>>>((const uint64_t *)data, count, partials);
    return cudaGetLastError();
}

int kernel_adamw(struct queue queue, struct adamw how, uint64_t count, float *weights,
                 float *gradients, float *means, float *variances, void *narrow)
{
    adamw_update<<<BLOCKS(blocks_for(count / PACK, THREADS))>>>(how, count, weights, gradients,
                                                                means, variances, narrow);
    return cudaGetLastError();
}

int kernel_narrow(struct queue queue, const float *data, uint64_t count, void *narrow)
{
    narrow_weights<<<BLOCKS(blocks_for(count / PACK, THREADS))>>>(data, count, narrow);
    return cudaGetLastError();
}
