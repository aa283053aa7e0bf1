/* bf16 matmul on mma.sync. A block of 8 warps makes a 128 x 256 tile of C, and a warp 64 x 64 of
 * it: 32 products for 8 loads from shared memory. K advances 64 at a time through two stages. */
#pragma once

#include "kernels/cuda/sm80/matmul_tiles.cuh"

enum { MMA_THREADS = 256, MMA_WARP_EDGE = 64, MMA_SHARED_BYTES = 2 * tensor_tiling::STAGE_BYTES };

KERNEL void __launch_bounds__(MMA_THREADS)
    matmul_mma(const uint16_t *a, const uint16_t *b, uint16_t *c, struct shape shape)
{
    using tiling = tensor_tiling;
    constexpr int SQUARES = MMA_WARP_EDGE / STEP, ACROSS = tiling::COLUMNS / MMA_WARP_EDGE;
    const int m = (int)shape.m, n = (int)shape.n, depth = (int)shape.k;
    const int2 place =
        tile_in_bands(blockIdx.x, (m - 1) / tiling::ROWS + 1, (n - 1) / tiling::COLUMNS + 1, 16);
    const int first_row = place.x * tiling::ROWS, first_column = place.y * tiling::COLUMNS;
    const int row = own_warp() / ACROSS * MMA_WARP_EDGE;
    const int column = own_warp() % ACROSS * MMA_WARP_EDGE;
    const auto fetch = [&](int stage, int k) {
        tiling::a(stage).fetch<MMA_THREADS>({a, depth, m, depth}, first_row, k);
        tiling::b(stage).fetch<MMA_THREADS>({b, n, depth, n}, k, first_column);
        cp_async_commit();
    };

    float sums[SQUARES][MMA_WARP_EDGE / 2] = {};
    fetch(0, 0);
#pragma unroll 1
    for (int k = 0, stage = 0; k < depth; k += tiling::DEPTH, stage ^= 1) {
        cp_async_wait<0>();
        __syncthreads();
        if (k + tiling::DEPTH < depth)
            fetch(stage ^ 1, k + tiling::DEPTH);
        const tiling::a_tile own_rows = {tiling::a(stage).start + row * PANEL_ROW_BYTES};
        const tiling::b_tile own_panel = {tiling::b(stage).start +
                                          column / PANEL_COLUMNS * tiling::b_tile::PANEL_BYTES};
        UNROLLED (step, tiling::DEPTH / STEP) {
            uint32_t left[SQUARES][4], right[4];
            UNROLLED (i, SQUARES)
                own_rows.load_a(left[i], i * STEP, step * STEP);
            UNROLLED (j, SQUARES) {
                own_panel.load_b(right, step * STEP, j * STEP);
                UNROLLED (i, SQUARES) {
                    mma_sync(&sums[i][8 * j], left[i], right[0], right[1]);
                    mma_sync(&sums[i][8 * j + 4], left[i], right[2], right[3]);
                }
            }
        }
    }

    __syncthreads();
    const tile<MMA_THREADS / WARP * WARP_ROWS, MMA_WARP_EDGE> staging = {dynamic_shared()};
    UNROLLED (i, SQUARES)
        staging.store(sums[i], own_warp() * WARP_ROWS, {c, n, m, n}, first_row + row + i * STEP,
                      first_column + column);
}
