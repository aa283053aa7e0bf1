/* Bound by the multiply-adders. A tile of 6 x 16 sums stays in registers, and starts from the bias
 * and the addend. B is copied into panels of 16 columns; A is read where it lies, unless it is
 * transposed. */
#include "kernels/cpu/small_product.h"

#include "kernels/cpu/parallel.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,fma")))
#define INLINED static inline __attribute__((always_inline)) AVX2
#define UNROLLED _Pragma("GCC unroll 8")

enum { LANES = 8, PANEL = 16, TILE_ROWS = 6, STRIP_ROWS = 48, DEPTH = 128, COLUMNS = 256 };
enum { SMALLEST_MATRIX_MAX = 1 << 17 }; /* the other two are streamed past it */

/* The part of the product that one copy of B serves. */
struct block {
    uint64_t inner, depth, column, columns;
    const float *addend, *bias;
    _Alignas(64) float panels[DEPTH * COLUMNS];
    _Alignas(64) float strip[DEPTH * STRIP_ROWS];
};

INLINED void transpose_square(const float *from, uint64_t lead, float *to)
{
    UNROLLED for (int half = 0; half < LANES; half += 4)
    {
        __m256 r[4];
        UNROLLED for (int i = 0; i < 4; i++) r[i] = _mm256_set_m128(
            _mm_loadu_ps(from + (i + 4) * lead + half), _mm_loadu_ps(from + i * lead + half));
        const __m256 low01 = _mm256_unpacklo_ps(r[0], r[1]),
                     high01 = _mm256_unpackhi_ps(r[0], r[1]);
        const __m256 low23 = _mm256_unpacklo_ps(r[2], r[3]),
                     high23 = _mm256_unpackhi_ps(r[2], r[3]);
        _mm256_store_ps(to + (half + 0) * PANEL, _mm256_shuffle_ps(low01, low23, 0x44));
        _mm256_store_ps(to + (half + 1) * PANEL, _mm256_shuffle_ps(low01, low23, 0xee));
        _mm256_store_ps(to + (half + 2) * PANEL, _mm256_shuffle_ps(high01, high23, 0x44));
        _mm256_store_ps(to + (half + 3) * PANEL, _mm256_shuffle_ps(high01, high23, 0xee));
    }
}

INLINED float *panel_at(struct block *block, uint64_t k, uint64_t j)
{
    return block->panels + (j / PANEL * block->depth + k) * PANEL + j % PANEL;
}

AVX2 static void copy_panels(const struct small_product *p, struct block *block)
{
    const uint64_t lead = p->b_lead, depth = block->depth, columns = block->columns;
    if (p->b_transposed) {
        const float *b = p->b + block->column * lead + block->inner;
        for (uint64_t j = 0; j < columns; j += LANES)
            for (uint64_t k = 0; k < depth; k += LANES)
                transpose_square(b + j * lead + k, lead, panel_at(block, k, j));
        return;
    }
    const float *b = p->b + block->inner * lead + block->column;
    for (uint64_t k = 0; k < depth; k++, b += lead) {
        float *to = panel_at(block, k, 0);
        for (uint64_t j = 0; j < columns; j += PANEL, to += depth * PANEL) {
            _mm256_store_ps(to, _mm256_loadu_ps(b + j));
            _mm256_store_ps(to + LANES, _mm256_loadu_ps(b + j + LANES));
        }
    }
}

/* Rows of A that lie a power of two apart would all fall in a few sets of the cache. */
AVX2 static void copy_strip(const struct small_product *p, struct block *block, uint64_t row,
                            uint64_t rows)
{
    const uint64_t lead = p->a_lead, depth = block->depth;
    const float *a = p->a + block->inner * lead + row;
    for (uint64_t k = 0; k < depth; k++, a += lead)
        for (uint64_t i = 0; i < rows; i += LANES)
            _mm256_store_ps(block->strip + k * STRIP_ROWS + i, _mm256_loadu_ps(a + i));
}

/* `rows` rows of C across the block. Element (i, k) of A is at a[i * down + k * along]. */
INLINED void multiply_rows(const struct small_product *p, const struct block *block, uint64_t row,
                           int rows, const float *a, uint64_t down, uint64_t along)
{
    const uint64_t depth = block->depth, lead = p->c_lead, end = block->column + block->columns;
    const float *b = block->panels, *addend = block->addend, *bias = block->bias;
    float *c = p->c;
    for (uint64_t j = block->column; j < end; j += PANEL) {
        __m256 sums[TILE_ROWS][2];
        UNROLLED for (int i = 0; i < rows; i++)
        {
            __builtin_prefetch((addend ? addend : c) + (row + i) * lead + j);
            UNROLLED for (int h = 0; h < 2; h++) sums[i][h] =
                bias ? _mm256_loadu_ps(bias + j + h * LANES) : _mm256_setzero_ps();
        }
        const float *x = a;
#pragma GCC unroll 4
        for (uint64_t k = 0; k < depth; k++, b += PANEL, x += along) {
            const __m256 left = _mm256_load_ps(b), right = _mm256_load_ps(b + LANES);
            UNROLLED for (int i = 0; i < rows; i++)
            {
                const __m256 factor = _mm256_set1_ps(x[i * down]);
                sums[i][0] = _mm256_fmadd_ps(factor, left, sums[i][0]);
                sums[i][1] = _mm256_fmadd_ps(factor, right, sums[i][1]);
            }
        }
        UNROLLED for (int i = 0; i < rows; i++)
        {
            UNROLLED for (int h = 0; h < 2; h++)
            {
                const uint64_t at = (row + i) * lead + j + h * LANES;
                if (addend)
                    sums[i][h] += _mm256_loadu_ps(addend + at);
                _mm256_storeu_ps(c + at, sums[i][h]);
            }
        }
    }
}

/* Any multiple of 8 rows is some tiles of 6 and then at most two of 4. */
INLINED void multiply_strip(const struct small_product *p, const struct block *block, uint64_t row,
                            uint64_t rows, const float *a, uint64_t down, uint64_t along)
{
    uint64_t i = 0;
    for (; rows - i >= TILE_ROWS && rows - i != 8; i += TILE_ROWS)
        multiply_rows(p, block, row + i, TILE_ROWS, a + i * down, down, along);
    for (; i < rows; i += 4)
        multiply_rows(p, block, row + i, 4, a + i * down, down, along);
}

AVX2 static void multiply_block(const struct small_product *p, struct block *block)
{
    copy_panels(p, block);
    for (uint64_t row = 0; row < p->shape.m; row += STRIP_ROWS) {
        const uint64_t rows = smaller(STRIP_ROWS, p->shape.m - row);
        if (p->a_transposed) {
            copy_strip(p, block, row, rows);
            multiply_strip(p, block, row, rows, block->strip, 1, STRIP_ROWS);
        } else {
            multiply_strip(p, block, row, rows, p->a + row * p->a_lead + block->inner, p->a_lead,
                           1);
        }
    }
}

bool small_product_run(const struct small_product *p)
{
    const struct shape s = p->shape;
    if (s.m % LANES || s.n % PANEL || s.k % LANES ||
        smaller(s.m * s.n, s.k * smaller(s.m, s.n)) > SMALLEST_MATRIX_MAX ||
        !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        __builtin_cpu_supports("avx512f"))
        return false;
    struct block block;
    for (block.column = 0; block.column < s.n; block.column += COLUMNS) {
        block.columns = smaller(COLUMNS, s.n - block.column);
        for (block.inner = 0; block.inner < s.k; block.inner += DEPTH) {
            block.depth = smaller(DEPTH, s.k - block.inner);
            block.addend = block.inner ? p->c : p->addend;
            block.bias = block.inner ? NULL : p->bias;
            multiply_block(p, &block);
        }
    }
    return true;
}
#else
bool small_product_run(const struct small_product *product)
{
    (void)product;
    return false;
}
#endif
