/* The innermost part of the product: one tile of the result, summed in registers. It is written
 * once for all vector widths. The file that includes it first defines LANES, the floats in a
 * vector, and TARGET, the attribute that allows that width's instructions. */
#pragma once

#include "kernels/kernel.h"

#define SPECIALISED static inline __attribute__((always_inline)) TARGET
#ifdef __clang__ /* given a count, it unrolls before it knows a tile's height */
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));
/* For loads and stores only: GCC keeps sums of this type on the stack. */
typedef vector stored_vector __attribute__((aligned(4), may_alias));

enum {
    LINE_FLOATS = 16,
    TILE_COLUMNS = 2 * LANES,
    TILE_ROWS = LANES == 16 ? 12 : 6, /* AVX-512 also has twice the registers */
    ROW_STEP = TILE_ROWS / 3,         /* lower tiles finish the last rows */
    DEPTH = 256,                      /* the most terms of each sum that a tile takes */

    /* A tile reads a from a strip, which is a copy of some of a's rows, laid out as a is. The
     * leads are not powers of two, or all rows would fall in a few sets of the cache. */
    STRIP_LEAD = DEPTH + LINE_FLOATS,
    TRANSPOSED_STRIP_LEAD = 3 * LINE_FLOATS,
};

/* c (rows, TILE_COLUMNS) = a (rows, depth) b (depth, TILE_COLUMNS) + addend + bias */
struct tile {
    uint64_t depth;
    const float *a; /* in a strip */
    const float *b; /* dense */
    float *c;
    uint64_t c_lead;
    const float *addend, *bias; /* as in struct cpu_product */
};

/* Element (i, k) of a is at a[i * down + k * along]. `rows`, `down` and `along` must be constants:
 * the sums then stay in registers, and one pointer reaches all of a. */
SPECIALISED void multiply_tile(const struct tile *t, int rows, int down, int along)
{
    const float *a = t->a, *b = t->b, *addend = t->addend;
    const uint64_t lead = t->c_lead;
    float *c = t->c;

    vector left_bias = {0}, right_bias = {0};
    if (t->bias) {
        left_bias = *(const stored_vector *)t->bias;
        right_bias = *(const stored_vector *)(t->bias + LANES);
    }
    vector left[TILE_ROWS], right[TILE_ROWS];
    UNROLLED
    for (int i = 0; i < rows; i++) {
        left[i] = left_bias;
        right[i] = right_bias;
        for (int j = 0; j < TILE_COLUMNS; j += LINE_FLOATS)
            __builtin_prefetch((addend ? addend : c) + i * lead + j);
    }

    const float *const end = b + t->depth * TILE_COLUMNS;
#pragma GCC unroll 4
    for (; b != end; a += along, b += TILE_COLUMNS) {
        const vector left_b = *(const stored_vector *)b;
        const vector right_b = *(const stored_vector *)(b + LANES);
        UNROLLED
        for (int i = 0; i < rows; i++) {
            const float factor = a[i * down];
            left[i] += factor * left_b;
            right[i] += factor * right_b;
        }
    }

    if (addend) {
        UNROLLED
        for (int i = 0; i < rows; i++, addend += lead) {
            left[i] += *(const stored_vector *)addend;
            right[i] += *(const stored_vector *)(addend + LANES);
        }
    }
    UNROLLED
    for (int i = 0; i < rows; i++, c += lead) {
        *(stored_vector *)c = left[i];
        *(stored_vector *)(c + LANES) = right[i];
    }
}

typedef void tile_function(const struct tile *tile);

/* Each is a function of its own, so that nothing else competes for its registers. */
#define TILE_FUNCTION(name, rows, down, along)                                                     \
    __attribute__((noinline)) TARGET static void name(const struct tile *tile)                     \
    {                                                                                              \
        multiply_tile(tile, rows, down, along);                                                    \
    }

TILE_FUNCTION(low_tile, ROW_STEP, STRIP_LEAD, 1)
TILE_FUNCTION(medium_tile, 2 * ROW_STEP, STRIP_LEAD, 1)
TILE_FUNCTION(full_tile, TILE_ROWS, STRIP_LEAD, 1)
TILE_FUNCTION(low_transposed_tile, ROW_STEP, 1, TRANSPOSED_STRIP_LEAD)
TILE_FUNCTION(medium_transposed_tile, 2 * ROW_STEP, 1, TRANSPOSED_STRIP_LEAD)
TILE_FUNCTION(full_transposed_tile, TILE_ROWS, 1, TRANSPOSED_STRIP_LEAD)

/* The lowest tile that has at least `rows` rows, which is from 1 to TILE_ROWS. */
static inline tile_function *tile_for(uint64_t rows, bool a_transposed)
{
    static tile_function *const functions[2][3] = {
        {low_tile, medium_tile, full_tile},
        {low_transposed_tile, medium_transposed_tile, full_transposed_tile}};
    return functions[a_transposed][(rows - 1) / ROW_STEP];
}
