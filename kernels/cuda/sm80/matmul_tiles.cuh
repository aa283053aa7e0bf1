/* What both bf16 matmuls share: the tiles of a stage, and the order of the tiles of C. */
#pragma once

#include "kernels/cuda/sm80/tiles.cuh"

struct tensor_tiling {
    static constexpr int ROWS = 128, COLUMNS = 256, DEPTH = 64;
    using a_tile = tile<ROWS, DEPTH>;
    using b_tile = tile<DEPTH, COLUMNS>;
    static constexpr int STAGE_BYTES = a_tile::BYTES + b_tile::BYTES;

    INLINED a_tile a(int stage)
    {
        return {dynamic_shared() + stage * STAGE_BYTES};
    }

    INLINED b_tile b(int stage)
    {
        return {a(stage).start + a_tile::BYTES};
    }
};

/* The row and column of a tile, of `down` by `across`. Tiles are numbered down the columns of bands
 * of `band` rows, so that those that run together share their operands in the L2 cache. */
INLINED int2 tile_in_bands(unsigned number, unsigned down, unsigned across, unsigned band)
{
    const unsigned first = number / (band * across) * band, inside = number % (band * across);
    const unsigned height = min(band, down - first);
    return make_int2((int)(first + inside % height), (int)(inside / height));
}
