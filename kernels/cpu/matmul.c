/* tiled: B is copied a DEPTH x WIDTH panel at a time into a buffer that stays in the first-level
 * cache, and HEIGHT rows of C are summed against it in registers. Threads split the rows. */
#include "kernels/matmul.h"

#include <string.h>

#include "kernels/cpu/parallel.h"

enum { HEIGHT = 6, WIDTH = 16, DEPTH = 256, ROW_BLOCK = 40 * HEIGHT };

struct matrices {
    const float *a, *b;
    float *c;
    struct shape shape;
};

static void naive_rows(void *context, uint64_t begin, uint64_t end)
{
    const struct matrices *x = context;
    for (uint64_t i = begin; i < end; i++) {
        for (uint64_t j = 0; j < x->shape.n; j++) {
            float sum = 0;
            for (uint64_t k = 0; k < x->shape.k; k++)
                sum += x->a[i * x->shape.k + k] * x->b[k * x->shape.n + j];
            x->c[i * x->shape.n + j] = sum;
        }
    }
}

int kernel_matmul_naive(struct queue queue, const float *a, const float *b, float *c,
                        struct shape shape)
{
    parallel_for(queue.width, shape.m, 1, naive_rows,
                 &(struct matrices){.a = a, .b = b, .c = c, .shape = shape});
    return 0;
}

struct panel {
    _Alignas(64) float values[DEPTH][WIDTH];
    uint64_t k, column, depth, width;
};

EVERY_VECTOR_WIDTH static void add_tile(const struct matrices *x, const struct panel *panel,
                                        uint64_t row, uint64_t height)
{
    const float *a[HEIGHT];
    for (uint64_t i = 0; i < HEIGHT; i++) /* past the edge, repeat the last row and drop its sums */
        a[i] = x->a + (row + smaller(i, height - 1)) * x->shape.k + panel->k;

    float sums[HEIGHT][WIDTH] = {{0}};
    for (uint64_t k = 0; k < panel->depth; k++) {
#pragma GCC unroll 6
        for (int i = 0; i < HEIGHT; i++) {
#pragma omp simd
            for (int j = 0; j < WIDTH; j++)
                sums[i][j] += a[i][k] * panel->values[k][j];
        }
    }
    for (uint64_t i = 0; i < height; i++) {
        float *c = x->c + (row + i) * x->shape.n + panel->column;
        for (uint64_t j = 0; j < panel->width; j++)
            c[j] = panel->k ? c[j] + sums[i][j] : sums[i][j];
    }
}

static void tiled_rows(void *context, uint64_t begin, uint64_t end)
{
    const struct matrices *x = context;
    struct panel panel = {0};
    for (uint64_t block = begin; block < end; block += ROW_BLOCK) {
        uint64_t block_end = smaller(block + ROW_BLOCK, end);
        for (panel.k = 0; panel.k < x->shape.k; panel.k += DEPTH) {
            panel.depth = smaller(DEPTH, x->shape.k - panel.k);
            for (panel.column = 0; panel.column < x->shape.n; panel.column += WIDTH) {
                panel.width = smaller(WIDTH, x->shape.n - panel.column);
                for (uint64_t k = 0; k < panel.depth; k++)
                    memcpy(panel.values[k], x->b + (panel.k + k) * x->shape.n + panel.column,
                           panel.width * sizeof(float));
                for (uint64_t row = block; row < block_end; row += HEIGHT)
                    add_tile(x, &panel, row, smaller(HEIGHT, block_end - row));
            }
        }
    }
}

int kernel_matmul_tiled(struct queue queue, const float *a, const float *b, float *c,
                        struct shape shape)
{
    parallel_for(queue.width, shape.m, HEIGHT, tiled_rows,
                 &(struct matrices){.a = a, .b = b, .c = c, .shape = shape});
    return 0;
}
