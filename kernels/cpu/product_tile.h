/* The innermost part of the product: one tile of the result, summed in registers. It is written
 * once for all vector widths. The file that includes it first defines LANES, the floats in a
 * vector, and TARGET, the attribute that allows that width's instructions. */
#pragma once

#include "kernels/kernel.h"

#define SPECIALISED static inline __attribute__((always_inline)) TARGET
#ifdef __clang__ /* given a count, it unrolls before it knows a tile's height */
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));
/* For loads and stores only: GCC keeps sums of this type on the stack. */
typedef vector stored_vector __attribute__((aligned(4), may_alias));

enum {
    LINE_FLOATS = 16,
    TILE_COLUMNS = 2 * LANES,
    TILE_ROWS = LANES == 16 ? 12 : 6, /* AVX-512 also has twice the registers */
    ROW_STEP = TILE_ROWS / 3,         /* lower tiles finish the last rows */

    /* A transposed a is read from a copy with this lead. A power of two would put all of its rows
     * in a few sets of the cache. */
    TRANSPOSED_LEAD = 3 * LINE_FLOATS,
};

/* c (rows, TILE_COLUMNS) = a (rows, depth) b (depth, TILE_COLUMNS) + addend + bias */
struct tile {
    uint64_t depth;
    const float *a;
    uint64_t a_lead; /* unless it is transposed */
    const float *b;  /* dense */
    float *c;
    uint64_t c_lead;
    const float *addend, *bias; /* as in struct cpu_product */
};

/* `rows` and `a_transposed` must be constants, for the sums to stay in registers. */
SPECIALISED void multiply_tile(const struct tile *t, int rows, bool a_transposed)
{
    const uint64_t down = a_transposed ? 1 : t->a_lead, along = a_transposed ? TRANSPOSED_LEAD : 1;
    const float *b = t->b, *addend = t->addend;
    const uint64_t lead = t->c_lead;
    float *c = t->c;

    vector left_bias = {0}, right_bias = {0};
    if (t->bias) {
        left_bias = *(const stored_vector *)t->bias;
        right_bias = *(const stored_vector *)(t->bias + LANES);
    }
    vector left[TILE_ROWS], right[TILE_ROWS];
    UNROLL
    for (int i = 0; i < rows; i++) {
        left[i] = left_bias;
        right[i] = right_bias;
        for (int j = 0; j < TILE_COLUMNS; j += LINE_FLOATS)
            __builtin_prefetch((addend ? addend : c) + i * lead + j);
    }

    /* One pointer serves three rows of a: x86 has too few registers for a pointer to each. */
    const float *a[TILE_ROWS / 3];
    UNROLL
    for (int i = 0; i < rows; i += 3)
        a[i / 3] = t->a + i * down;
    const float *const end = b + t->depth * TILE_COLUMNS;
#pragma GCC unroll 4
    for (; b != end; b += TILE_COLUMNS) {
        const vector left_b = *(const stored_vector *)b;
        const vector right_b = *(const stored_vector *)(b + LANES);
        UNROLL
        for (int i = 0; i < rows; i++) {
            const float factor = a[i / 3][i % 3 * down];
            left[i] += factor * left_b;
            right[i] += factor * right_b;
        }
        UNROLL
        for (int i = 0; i < rows; i += 3)
            a[i / 3] += along;
    }

    if (addend) {
        UNROLL
        for (int i = 0; i < rows; i++, addend += lead) {
            left[i] += *(const stored_vector *)addend;
            right[i] += *(const stored_vector *)(addend + LANES);
        }
    }
    UNROLL
    for (int i = 0; i < rows; i++, c += lead) {
        *(stored_vector *)c = left[i];
        *(stored_vector *)(c + LANES) = right[i];
    }
}

typedef void tile_function(const struct tile *tile);

/* Each is a function of its own, so that nothing else competes for its registers. */
#define TILE_FUNCTION(name, rows, a_transposed)                                                    \
    __attribute__((noinline)) TARGET static void name(const struct tile *tile)                     \
    {                                                                                              \
        multiply_tile(tile, rows, a_transposed);                                                   \
    }

TILE_FUNCTION(low_tile, ROW_STEP, false)
TILE_FUNCTION(medium_tile, 2 * ROW_STEP, false)
TILE_FUNCTION(full_tile, TILE_ROWS, false)
TILE_FUNCTION(low_transposed_tile, ROW_STEP, true)
TILE_FUNCTION(medium_transposed_tile, 2 * ROW_STEP, true)
TILE_FUNCTION(full_transposed_tile, TILE_ROWS, true)

/* The lowest tile that has at least `rows` rows, which is from 1 to TILE_ROWS. */
static inline tile_function *tile_for(uint64_t rows, bool a_transposed)
{
    static tile_function *const functions[2][3] = {
        {low_tile, medium_tile, full_tile},
        {low_transposed_tile, medium_transposed_tile, full_transposed_tile}};
    return functions[a_transposed][(rows - 1) / ROW_STEP];
}
