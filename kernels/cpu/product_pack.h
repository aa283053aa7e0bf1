/* Copies the product's operands into the layouts that a tile reads. See product_tile.h for what to
 * define first. */
#pragma once

#include "kernels/cpu/product.h"
#include "kernels/cpu/product_tile.h"

typedef float quad __attribute__((vector_size(4 * sizeof(float))));
typedef quad stored_quad __attribute__((aligned(4), may_alias));

/* Four of the eight elements of two quads. GCC has Clang's builtin only from version 12. */
#ifdef __clang__
#define PICK(x, y, ...) __builtin_shufflevector(x, y, __VA_ARGS__)
#else
typedef int32_t quad_indices __attribute__((vector_size(sizeof(quad))));
#define PICK(x, y, ...) __builtin_shuffle(x, y, (quad_indices){__VA_ARGS__})
#endif

/* 4 x 4 floats, into a panel. */
SPECIALISED void transpose_square(const float *from, uint64_t lead, float *to)
{
    const quad row0 = *(const stored_quad *)from;
    const quad row1 = *(const stored_quad *)(from + lead);
    const quad row2 = *(const stored_quad *)(from + 2 * lead);
    const quad row3 = *(const stored_quad *)(from + 3 * lead);
    const quad low01 = PICK(row0, row1, 0, 4, 1, 5), high01 = PICK(row0, row1, 2, 6, 3, 7);
    const quad low23 = PICK(row2, row3, 0, 4, 1, 5), high23 = PICK(row2, row3, 2, 6, 3, 7);
    *(stored_quad *)to = PICK(low01, low23, 0, 1, 4, 5);
    *(stored_quad *)(to + TILE_COLUMNS) = PICK(low01, low23, 2, 3, 6, 7);
    *(stored_quad *)(to + 2 * TILE_COLUMNS) = PICK(high01, high23, 0, 1, 4, 5);
    *(stored_quad *)(to + 3 * TILE_COLUMNS) = PICK(high01, high23, 2, 3, 6, 7);
}

/* The slow way, for edges: the panel that starts at `column`, from row `k` on. */
TARGET static void pack_edge_of_b(const struct cpu_product *p, uint64_t k, uint64_t column,
                                  float *panels)
{
    const uint64_t down = p->b_transposed ? 1 : p->b_lead, along = p->b_transposed ? p->b_lead : 1;
    const uint64_t columns = smaller(TILE_COLUMNS, p->shape.n - column);
    float *panel = panels + column * p->shape.k;
    for (; k < p->shape.k; k++)
        for (uint64_t j = 0; j < TILE_COLUMNS; j++)
            panel[k * TILE_COLUMNS + j] = j < columns ? p->b[k * down + (column + j) * along] : 0;
}

TARGET static void pack_transposed_b(const struct cpu_product *p, uint64_t columns, float *panels)
{
    const uint64_t depth = p->shape.k, in_squares = depth - depth % 4, lead = p->b_lead;
    for (uint64_t column = 0; column < columns; column += TILE_COLUMNS) {
        const float *from = p->b + column * lead;
        float *panel = panels + column * depth;
        for (uint64_t j = 0; j < TILE_COLUMNS; j += 4)
            for (uint64_t k = 0; k < in_squares; k += 4)
                transpose_square(from + j * lead + k, lead, panel + k * TILE_COLUMNS + j);
        if (in_squares < depth)
            pack_edge_of_b(p, in_squares, column, panels);
    }
}

TARGET static void pack_plain_b(const struct cpu_product *p, uint64_t columns, float *panels)
{
    const uint64_t depth = p->shape.k, lead = p->b_lead;
    for (uint64_t k = 0; k < depth; k++) {
        const float *from = p->b + k * lead;
        for (uint64_t column = 0; column < columns; column += TILE_COLUMNS) {
            float *to = panels + column * depth + k * TILE_COLUMNS;
            *(stored_vector *)to = *(const stored_vector *)(from + column);
            *(stored_vector *)(to + LANES) = *(const stored_vector *)(from + column + LANES);
        }
    }
}

/* b (k, n) becomes panels, each a dense (k, TILE_COLUMNS). Zeros fill up the last. */
TARGET static void pack_b(const struct cpu_product *p, float *panels)
{
    const uint64_t in_full_panels = p->shape.n - p->shape.n % TILE_COLUMNS;
    if (p->b_transposed)
        pack_transposed_b(p, in_full_panels, panels);
    else
        pack_plain_b(p, in_full_panels, panels);
    if (in_full_panels < p->shape.n)
        pack_edge_of_b(p, 0, in_full_panels, panels);
}

/* Part of a matrix, as it is stored. */
struct area {
    const float *data;
    uint64_t rows, columns, lead;
};

/* Where `rows` rows of a are stored, from `row` on. */
SPECIALISED struct area area_of_a(const struct cpu_product *p, uint64_t row, uint64_t rows)
{
    if (p->a_transposed)
        return (struct area){
            .data = p->a + row, .rows = p->shape.k, .columns = rows, .lead = p->a_lead};
    return (struct area){
        .data = p->a + row * p->a_lead, .rows = rows, .columns = p->shape.k, .lead = p->a_lead};
}

SPECIALISED void copy_area(struct area from, float *to, uint64_t to_lead)
{
    for (uint64_t i = 0; i < from.rows; i++, from.data += from.lead, to += to_lead) {
        uint64_t j = 0;
        for (; j + LINE_FLOATS <= from.columns; j += LINE_FLOATS) {
            UNROLL
            for (int lane = 0; lane < LINE_FLOATS; lane += LANES)
                *(stored_vector *)(to + j + lane) = *(const stored_vector *)(from.data + j + lane);
        }
        for (; j < from.columns; j++)
            to[j] = from.data[j];
    }
}

/* Asks for the area's first rows in the second-level cache, and drops them from the area. */
SPECIALISED void prefetch_rows(struct area *area, uint64_t rows)
{
    for (rows = smaller(rows, area->rows); rows > 0; rows--) {
        for (uint64_t j = 0; j < area->columns; j += LINE_FLOATS)
            __builtin_prefetch(area->data + j, 0, 2);
        area->data += area->lead;
        area->rows--;
    }
}
