/* How wgmma is told where an operand lies in a tile. */
#pragma once

#include "kernels/cuda/sm80/tiles.cuh"
#include "kernels/cuda/sm90a/ptx.cuh"

enum { WARPGROUP = 128, WARPGROUP_ROWS = 64 };

/* The operand that starts at this row, a multiple of 8, and column, a multiple of 16. The same
 * descriptor serves whether K runs along the tile's rows or down its columns. */
template <int Rows, int Columns>
INLINED uint64_t descriptor(tile<Rows, Columns> from, int row, int column)
{
    constexpr uint64_t NEXT_PANEL = tile<Rows, Columns>::PANEL_BYTES / CHUNK_BYTES;
    constexpr uint64_t NEXT_8_ROWS = 8 * PANEL_ROW_BYTES / CHUNK_BYTES, SWIZZLE_128 = 1;
    /* In a cluster, the address has the block's rank above its lowest 18 bits. */
    const uint32_t start = shared_address(from.start) % (1 << 18) / CHUNK_BYTES;
    const uint32_t offset = column / PANEL_COLUMNS * NEXT_PANEL +
                            row * (PANEL_ROW_BYTES / CHUNK_BYTES) + column % PANEL_COLUMNS / PACK;
    return (start + offset + (uint32_t)(NEXT_PANEL << 16)) | NEXT_8_ROWS << 32 | SWIZZLE_128 << 62;
}
