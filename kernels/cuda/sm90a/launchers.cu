#include "kernels/cuda/sm80/launch.cuh"
#include "kernels/cuda/sm90a/attention.cuh"
#include "kernels/cuda/sm90a/matmul.cuh"
#include "kernels/cuda/tensor_cores.h"

/* The driver's function comes through the runtime, so that we need not link libcuda. */
static void *find_encoder(void)
{
    void *found = NULL;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &found, cudaEnableDefault);
#endif
    return found;
}

/* A dense matrix, moved in boxes of one panel. The driver's codes equal the runtime's. */
static int describe(CUtensorMap *map, const void *data, uint64_t rows, uint64_t columns,
                    unsigned box_rows)
{
    static const auto encode = (decltype(cuTensorMapEncodeTiled) *)find_encoder();
    const cuuint64_t sizes[] = {columns, rows}, row_bytes = columns * sizeof(uint16_t);
    const cuuint32_t box[] = {PANEL_COLUMNS, box_rows}, steps[] = {1, 1};
    if (!encode)
        return cudaErrorCallRequiresNewerDriver;
    return encode(map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, (void *)data, sizes, &row_bytes, box,
                  steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                  CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static int launch_matmul(struct queue queue, const void *a, const void *b, void *c,
                         struct shape shape)
{
    using tiling = wgmma_tiling;
    CUtensorMap maps[3];
    const int codes[] = {describe(&maps[0], a, shape.m, shape.k, tiling::ROWS),
                         describe(&maps[1], b, shape.k, shape.n, tiling::DEPTH),
                         describe(&maps[2], c, shape.m, shape.n, WARP_ROWS)};
    for (const int code : codes)
        if (code != cudaSuccess)
            return code;
    const uint64_t tiles = (uint64_t)blocks_for(shape.m, tiling::CLUSTER * tiling::ROWS) *
                           blocks_for(shape.n, tiling::COLUMNS);
    const unsigned clusters = (unsigned)smaller(tiles, blocks_for(queue.width, tiling::CLUSTER));
    return launch_with_shared(queue, matmul_wgmma, clusters * tiling::CLUSTER, tiling::THREADS,
                              tiling::SHARED_BYTES, maps[0], maps[1], maps[2], shape);
}

tensor_launchers wgmma_launchers(void)
{
    return {launch_matmul, launch_forward<wgmma_64_kernels, wgmma_128_kernels>,
            launch_backward<wgmma_64_kernels, wgmma_128_kernels>};
}
