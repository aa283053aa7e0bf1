#include "kernels/cuda/sm80/attention.cuh"
#include "kernels/cuda/sm80/launch.cuh"
#include "kernels/cuda/sm80/matmul.cuh"
#include "kernels/cuda/tensor_cores.h"

static int launch_matmul(struct queue queue, const void *a, const void *b, void *c,
                         struct shape shape)
{
    const uint64_t tiles = (uint64_t)blocks_for(shape.m, tensor_tiling::ROWS) *
                           blocks_for(shape.n, tensor_tiling::COLUMNS);
    return launch_with_shared(queue, matmul_mma, blocks_for(tiles, 1), MMA_THREADS,
                              MMA_SHARED_BYTES, (const uint16_t *)a, (const uint16_t *)b,
                              (uint16_t *)c, shape);
}

tensor_launchers mma_launchers(void)
{
    return {launch_matmul, launch_forward<mma_64_kernels, mma_128_kernels>,
            launch_backward<mma_64_kernels, mma_128_kernels>};
}
