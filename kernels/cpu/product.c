/* Chooses the vector width and the block size, and gives each thread one rectangle of the result.
 */
#include "kernels/cpu/product.h"

#include <pthread.h>
#include <stddef.h>
#include <unistd.h>

#include "kernels/cpu/parallel.h"

/* Threads split columns at whole cache lines, and at whole tiles of every vector width. */
enum { ROW_GRANULE = 4, COLUMN_GRANULE = 32 };

struct grid {
    const struct cpu_product *whole;
    uint64_t down, across; /* how many rectangles */
};

static product_function *widest(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return product_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return product_avx2;
#endif
    return product_portable;
}

static uint64_t block_floats = LEAST_BLOCK_FLOATS;

/* Each block costs a pass over a, so a wider one is faster. Half of the second-level cache leaves
 * room for what passes through. Where the size is not known, sysconf gives 0 or -1. */
static void fit_block_to_cache(void)
{
    const long floats = sysconf(_SC_LEVEL2_CACHE_SIZE) / 2 / (long)sizeof(float);
    if (floats > LEAST_BLOCK_FLOATS)
        block_floats = smaller((uint64_t)floats, MOST_BLOCK_FLOATS);
}

uint64_t product_block_floats(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT; /* in a virtual machine, asking is slow */
    pthread_once(&once, fit_block_to_cache);
    return block_floats;
}

/* A thread copies its rows of a and its columns of b, so the squarest rectangles copy least. */
static struct grid squarest_grid(const struct cpu_product *p, uint64_t threads)
{
    struct grid best = {.whole = p, .down = threads, .across = 1};
    for (uint64_t across = 2; across <= threads; across++) {
        const uint64_t down = threads / across;
        if (down * across == threads && p->shape.m / down + p->shape.n / across <
                                            p->shape.m / best.down + p->shape.n / best.across) {
            best.down = down;
            best.across = across;
        }
    }
    return best;
}

static uint64_t part_start(uint64_t count, uint64_t granule, uint64_t part, uint64_t parts)
{
    const uint64_t granules = (count + granule - 1) / granule;
    return smaller(granules * part / parts * granule, count);
}

static void multiply_rectangles(void *context, uint64_t begin, uint64_t end)
{
    const struct grid *grid = context;
    for (uint64_t rectangle = begin; rectangle < end; rectangle++) {
        struct cpu_product p = *grid->whole;
        const uint64_t i = rectangle / grid->across, j = rectangle % grid->across;
        const uint64_t row = part_start(p.shape.m, ROW_GRANULE, i, grid->down);
        const uint64_t column = part_start(p.shape.n, COLUMN_GRANULE, j, grid->across);
        p.shape.m = part_start(p.shape.m, ROW_GRANULE, i + 1, grid->down) - row;
        p.shape.n = part_start(p.shape.n, COLUMN_GRANULE, j + 1, grid->across) - column;
        if (p.shape.m == 0 || p.shape.n == 0)
            continue;
        p.a += p.a_transposed ? row : row * p.a_lead;
        p.b += p.b_transposed ? column * p.b_lead : column;
        p.c += row * p.c_lead + column;
        p.addend = p.addend ? p.addend + row * p.c_lead + column : NULL;
        p.bias = p.bias ? p.bias + column : NULL;
        widest()(&p);
    }
}

void product_run(int threads, const struct cpu_product *product)
{
    if (threads == 1) {
        widest()(product);
        return;
    }
    struct grid grid = squarest_grid(product, (uint64_t)threads);
    parallel_for(threads, (uint64_t)threads, 1, multiply_rectangles, &grid);
}
