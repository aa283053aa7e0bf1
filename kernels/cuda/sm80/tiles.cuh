/* Tiles of bf16 in shared memory, and the way from them to the tensor cores' registers and back.
 *
 * A tile is cut into panels of 64 columns, so that a row of a panel is 128 bytes: eight chunks of
 * 16. Chunk c of row r lies in place c ^ (r % 8). That spreads a column over all banks, and it is
 * the 128-byte swizzle that wgmma and TMA know. A tile starts at a multiple of 1024 bytes.
 *
 * A warp works on 16 rows. With g = lane / 4 and q = lane % 4, its sum number i is in row
 * g + 8 (i / 2 % 2) and column 8 (i / 4) + 2 q + i % 2, for mma.sync and wgmma alike. */
#pragma once

#include "kernels/cuda/sm80/ptx.cuh"

#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

enum { PANEL_COLUMNS = 64, PANEL_ROW_BYTES = 128, CHUNK_BYTES = 16, WARP_ROWS = 16, STEP = 16 };

INLINED int own_lane(void)
{
    return (int)(threadIdx.x % WARP);
}

INLINED int own_warp(void)
{
    return (int)(threadIdx.x / WARP);
}

/* Of a thread's sum number i, within its warp's rows. */
INLINED int sum_row(int i)
{
    return own_lane() / 4 + i / 2 % 2 * 8;
}

INLINED int sum_column(int i)
{
    return i / 4 * 8 + own_lane() % 4 * 2 + i % 2;
}

INLINED uint32_t swizzled(unsigned row, unsigned chunk)
{
    return row * PANEL_ROW_BYTES + (chunk ^ row) % 8 * CHUNK_BYTES;
}

/* A row-major matrix of bf16 in global memory. */
template <class Element> struct strided {
    Element *data;
    int64_t lead;
    int rows, columns;
};

template <int Rows, int Columns> struct tile {
    static constexpr int PANEL_BYTES = Rows * PANEL_ROW_BYTES, BYTES = Rows * Columns * 2;
    static constexpr int CHUNKS = Columns / PACK; /* in a row */
    char *start;

    __device__ __forceinline__ uint32_t offset(unsigned row, unsigned chunk) const
    {
        return chunk / 8 * PANEL_BYTES + swizzled(row, chunk);
    }

    /* The shared address of a chunk, counted from a corner whose row and column are multiples of
     * 16. The part that differs between lanes repeats, so that it can stay in registers. */
    __device__ __forceinline__ uint32_t address(unsigned corner_row, unsigned corner_column,
                                                unsigned row, unsigned chunk) const
    {
        return shared_address(start) + swizzled(row, corner_column % PANEL_COLUMNS / PACK + chunk) +
               (corner_column / PANEL_COLUMNS * PANEL_BYTES + corner_row * PANEL_ROW_BYTES);
    }

    /* A 16 x 16 square, as mma_sync's or wgmma's `a`. */
    __device__ __forceinline__ void load_a(uint32_t (&a)[4], int row, int column) const
    {
        ldmatrix(a, address(row, column, own_lane() % 16, own_lane() / 16));
    }

    /* The same square as two of mma_sync's `b`, for its left and its right half. */
    __device__ __forceinline__ void load_b(uint32_t (&b)[4], int row, int column) const
    {
        ldmatrix_trans(b, address(row, column, own_lane() % 16, own_lane() / 16));
    }

    /* The same for the square's transpose. */
    __device__ __forceinline__ void load_b_transposed(uint32_t (&b)[4], int row, int column) const
    {
        const int lane = own_lane();
        ldmatrix(b, address(row, column, lane / 16 * 8 + lane % 8, lane / 8 % 2));
    }

    /* The block's `Threads` start to fill it from that corner on, with zeros beyond the matrix. */
    template <int Threads>
    __device__ __forceinline__ void fetch(strided<const uint16_t> from, int first_row,
                                          int first_column) const
    {
        constexpr int AT_ONCE = Threads / CHUNKS; /* rows */
        static_assert(AT_ONCE % 8 == 0 && Rows % AT_ONCE == 0, "a thread keeps its swizzle");
        const int row = (int)(threadIdx.x / CHUNKS), chunk = (int)(threadIdx.x % CHUNKS);
        const int column = first_column + chunk * PACK;
        const int rows_left = column < from.columns ? from.rows - first_row - row : 0;
        const uint16_t *source = from.data + (first_row + row) * from.lead + column;
        const uint32_t to = shared_address(start) + offset(row, chunk);
        UNROLLED (i, Rows / AT_ONCE)
            cp_async(to + i * AT_ONCE * PANEL_ROW_BYTES, source + i * AT_ONCE * from.lead,
                     i * AT_ONCE < rows_left);
    }

    /* Rounds a warp's sums into its 16 rows from `row` on, which no other warp may be using, and
     * from there stores whole rows at that corner of `to`. */
    __device__ __forceinline__ void store(const float (&sums)[Columns / 2], int row,
                                          strided<uint16_t> to, int to_row, int to_column) const
    {
        char *own = start + row * PANEL_ROW_BYTES;
        __syncwarp();
        UNROLLED (pair, Columns / 4)
            *(uint32_t *)(own + offset(sum_row(2 * pair), pair / 2) + own_lane() % 4 * 4) =
                narrow_pair(sums[2 * pair], sums[2 * pair + 1]);
        __syncwarp();
        UNROLLED (i, WARP_ROWS * CHUNKS / WARP) {
            const int r = i * (WARP / CHUNKS) + own_lane() / CHUNKS, chunk = own_lane() % CHUNKS;
            if (to_row + r < to.rows && to_column + chunk * PACK < to.columns)
                *(uint4 *)(to.data + (to_row + r) * to.lead + to_column + chunk * PACK) =
                    *(const uint4 *)(own + offset(r, chunk));
        }
    }
};

/* A warp's (16, Columns) as the left operand of a product. */
template <int Columns> struct fragments {
    uint32_t at[Columns / STEP][4];

    template <int Rows> __device__ __forceinline__ void load(tile<Rows, Columns> from, int row)
    {
        UNROLLED (k, Columns / STEP)
            from.load_a(at[k], row, k * STEP);
    }

    /* The sums of one product are already where the next wants its operand. */
    __device__ __forceinline__ void round(const float (&sums)[Columns / 2])
    {
        UNROLLED (pair, Columns / 4)
            at[pair / 4][pair % 4] = narrow_pair(sums[2 * pair], sums[2 * pair + 1]);
    }
};
