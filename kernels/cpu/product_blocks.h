/* The product's loops around the tiles, on one thread. See product_tile.h for what to define first.
 *
 * A block of b is packed, and stays in the second-level cache. Strips, which are a few rows of a,
 * pass by it: one is in the first-level cache while the next is prefetched. The block and any copy
 * of a strip are on the stack, and take just over 1 MiB. By default, a thread's stack has
 * 2 MiB or more. */
#pragma once

#include <string.h>

#include "kernels/cpu/product_pack.h"

enum {
    PAGE_FLOATS = 1024,
    DEPTH = 256,                      /* the most rows of b in a block */
    STRIP_LEAD = DEPTH + LINE_FLOATS, /* of a copy; not a power of two, like TRANSPOSED_LEAD */

    /* A strip has one tile's rows. A transposed one has several tiles', so that it takes whole
     * cache lines of a. It is less deep, to fit the first-level cache all the same. */
    TRANSPOSED_STRIP_ROWS = TRANSPOSED_LEAD,
    TRANSPOSED_DEPTH = DEPTH / 2,
    STRIP_FLOATS = TRANSPOSED_DEPTH * TRANSPOSED_LEAD,
};
_Static_assert(STRIP_FLOATS >= TILE_ROWS * STRIP_LEAD, "either kind of strip must fit");

struct copies {
    _Alignas(64) float panels[MOST_BLOCK_FLOATS];
    _Alignas(64) float strip[STRIP_FLOATS];
};

/* A tile that reaches past the result's edge is computed aside. */
TARGET static void multiply_edge(const struct tile *t, tile_function *function, uint64_t rows,
                                 uint64_t columns)
{
    float sums[TILE_ROWS * TILE_COLUMNS], bias[TILE_COLUMNS] = {0};
    if (t->bias)
        memcpy(bias, t->bias, columns * sizeof *bias);
    function(&(struct tile){.depth = t->depth,
                            .a = t->a,
                            .a_lead = t->a_lead,
                            .b = t->b,
                            .c = sums,
                            .c_lead = TILE_COLUMNS,
                            .bias = bias});
    for (uint64_t i = 0; i < rows; i++) {
        for (uint64_t j = 0; j < columns; j++) {
            const float sum = sums[i * TILE_COLUMNS + j];
            t->c[i * t->c_lead + j] = t->addend ? sum + t->addend[i * t->c_lead + j] : sum;
        }
    }
}

/* A low tile has too few sums to keep the multipliers busy, so two medium ones are better than a
 * full and a low one. */
static inline uint64_t next_tile_rows(uint64_t rows_left)
{
    return rows_left == TILE_ROWS + ROW_STEP ? 2 * ROW_STEP : smaller(rows_left, TILE_ROWS);
}

static inline uint64_t next_strip_rows(const struct cpu_product *block, uint64_t row)
{
    const uint64_t rows_left = block->shape.m - row;
    return block->a_transposed ? smaller(rows_left, TRANSPOSED_STRIP_ROWS)
                               : next_tile_rows(rows_left);
}

/* Tiles read a strip where it lies, if they can do so at full speed. They cannot if it is
 * transposed, if its rows are whole pages apart and so share one set of the cache, or if the last
 * tile would read rows that a does not have. */
SPECIALISED struct area readable_strip(const struct cpu_product *block, uint64_t row, uint64_t rows,
                                       struct copies *copies)
{
    struct area strip = area_of_a(block, row, rows);
    const bool ragged = rows % ROW_STEP != 0;
    if (!block->a_transposed && strip.lead % PAGE_FLOATS != 0 && !ragged)
        return strip;
    if (ragged) /* leftovers could be subnormal, which is slow */
        memset(copies->strip, 0, sizeof copies->strip);
    const uint64_t lead = block->a_transposed ? TRANSPOSED_LEAD : STRIP_LEAD;
    copy_area(strip, copies->strip, lead);
    strip.data = copies->strip;
    strip.lead = lead;
    return strip;
}

/* The block's rows from `first` up to `end`. Each tile prefetches `share` stored rows of the next
 * strip: all at once, they would stall the core. */
SPECIALISED void multiply_strip(const struct cpu_product *block, struct copies *copies,
                                uint64_t first, uint64_t end, uint64_t share)
{
    const struct area strip = readable_strip(block, first, end - first, copies);
    const uint64_t n = block->shape.n;
    struct area next = area_of_a(block, end, next_strip_rows(block, end));
    struct tile t = {.depth = block->shape.k, .a_lead = strip.lead, .c_lead = block->c_lead};
    for (uint64_t row = first; row < end;) {
        const uint64_t rows = next_tile_rows(end - row);
        tile_function *const function = tile_for(rows, block->a_transposed);
        t.a = strip.data + (row - first); /* only a transposed strip has a second tile */
        for (uint64_t column = 0; column < n; column += TILE_COLUMNS) {
            const uint64_t at = row * t.c_lead + column;
            t.b = copies->panels + column * t.depth;
            t.c = block->c + at;
            t.addend = block->addend ? block->addend + at : NULL;
            t.bias = block->bias ? block->bias + column : NULL;
            prefetch_rows(&next, share);
            if (column + TILE_COLUMNS <= n && rows % ROW_STEP == 0)
                function(&t);
            else
                multiply_edge(&t, function, rows, smaller(TILE_COLUMNS, n - column));
        }
        row += rows;
    }
}

TARGET static void multiply_block(const struct cpu_product *block, struct copies *copies)
{
    const bool transposed = block->a_transposed;
    const uint64_t panels = (block->shape.n - 1) / TILE_COLUMNS + 1;
    const uint64_t strip_tiles = transposed ? panels * (TRANSPOSED_STRIP_ROWS / TILE_ROWS) : panels;
    const uint64_t stored_rows = transposed ? block->shape.k : TILE_ROWS;
    const uint64_t share = (stored_rows + strip_tiles - 1) / strip_tiles;
    pack_b(block, copies->panels);
    for (uint64_t row = 0; row < block->shape.m;) {
        const uint64_t rows = next_strip_rows(block, row);
        multiply_strip(block, copies, row, row + rows, share);
        row += rows;
    }
}

/* The part of the product that uses b from row `k` and `column` on, up to the given size. Blocks
 * after the first in depth add to what is in c. */
static inline struct cpu_product block_at(struct cpu_product p, uint64_t k, uint64_t depth,
                                          uint64_t column, uint64_t columns)
{
    p.shape.k = smaller(depth, p.shape.k - k);
    p.shape.n = smaller(columns, p.shape.n - column);
    p.a += p.a_transposed ? k * p.a_lead : k;
    p.b += p.b_transposed ? column * p.b_lead + k : k * p.b_lead + column;
    p.c += column;
    p.addend = p.addend ? p.addend + column : NULL;
    p.bias = p.bias ? p.bias + column : NULL;
    if (k > 0) {
        p.addend = p.c;
        p.bias = NULL;
    }
    return p;
}

TARGET static void multiply_blocks(const struct cpu_product *p)
{
    const uint64_t depth = smaller(p->a_transposed ? TRANSPOSED_DEPTH : DEPTH, p->shape.k);
    const uint64_t columns = product_block_floats() / TILE_COLUMNS / depth * TILE_COLUMNS;
    struct copies copies;
    for (uint64_t column = 0; column < p->shape.n; column += columns) {
        for (uint64_t k = 0; k < p->shape.k; k += depth) {
            const struct cpu_product block = block_at(*p, k, depth, column, columns);
            multiply_block(&block, &copies);
        }
    }
}
