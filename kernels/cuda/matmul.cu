#include "kernels/matmul.h"

#include "kernels/cuda/matmul.cuh"

int kernel_matmul_naive(struct queue queue, const float *a, const float *b, float *c,
                        struct shape shape)
{
    unsigned blocks = blocks_for(shape.m * shape.n, MATMUL_THREADS);
    matmul_naive<<<blocks, MATMUL_THREADS, 0, (cudaStream_t)queue.stream>>>(a, b, c, shape);
    return cudaGetLastError();
}

int kernel_matmul_tiled(struct queue queue, const float *a, const float *b, float *c,
                        struct shape shape)
{
    cudaStream_t stream = (cudaStream_t)queue.stream;
    unsigned blocks =
        blocks_for((uint64_t)blocks_for(shape.m, TILE) * blocks_for(shape.n, TILE), 1);
    if (shape.m % TILE == 0 && shape.n % TILE == 0 && shape.k % TILE_DEPTH == 0)
        matmul_tiled<<<blocks, MATMUL_THREADS, 0, stream>>>(a, b, c, shape);
    else
        matmul_tiled_ragged<<<blocks, MATMUL_THREADS, 0, stream>>>(a, b, c, shape);
    return cudaGetLastError();
}
