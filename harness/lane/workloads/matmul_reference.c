#include "lane/workloads/matmul_reference.h"

#include <pthread.h>
#include <stdlib.h>

#include "kernels/cpu/parallel.h"
#include "shared/base/status.h"

enum { SEED_A = 101, SEED_B = 202, DEPTH_CHUNK = 8 };

struct table {
    struct table *next;
    enum dtype dtype;
    struct shape shape; /* m and n cut down to the periods */
    double values[PERIOD_A][PERIOD_B];
};

struct matmul_inputs matmul_inputs(enum dtype dtype, struct shape shape)
{
    return (struct matmul_inputs){
        .a = {SEED_A, PERIOD_A, dtype, false, shape.m, shape.k},
        .b = {SEED_B, PERIOD_B, dtype, dtype != DTYPE_FP8, shape.n, shape.k},
    };
}

/* Every worker waits for this, on a GPU too: half a billion products at k = 8192. So a row of the
 * table takes several terms, in order, each time that it is loaded. */
EVERY_VECTOR_WIDTH static void fill_table(struct table *table)
{
    const struct shape s = table->shape;
    const struct matmul_inputs in = matmul_inputs(table->dtype, s);
    for (uint64_t first = 0; first < s.k; first += DEPTH_CHUNK) {
        const uint64_t depth = smaller(s.k - first, DEPTH_CHUNK);
        double a[DEPTH_CHUNK] = {0}, b[DEPTH_CHUNK][PERIOD_B] = {{0}};
        for (uint64_t j = 0; j < s.n; j++)
            for (uint64_t k = 0; k < depth; k++)
                b[k][j] = operand_at(in.b, j, first + k);
        for (uint64_t i = 0; i < s.m; i++) {
            for (uint64_t k = 0; k < depth; k++)
                a[k] = operand_at(in.a, i, first + k);
            for (uint64_t j = 0; j < s.n; j++) {
                double sum = table->values[i][j];
                for (int k = 0; k < DEPTH_CHUNK; k++)
                    sum += a[k] * b[k][j];
                table->values[i][j] = sum;
            }
        }
    }
}

const double *matmul_reference(enum dtype dtype, struct shape shape)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct table *tables;
    shape.m = shape.m < PERIOD_A ? shape.m : PERIOD_A;
    shape.n = shape.n < PERIOD_B ? shape.n : PERIOD_B;

    pthread_mutex_lock(&lock);
    struct table *table = tables;
    while (table && !(table->dtype == dtype && table->shape.k == shape.k &&
                      table->shape.m >= shape.m && table->shape.n >= shape.n))
        table = table->next;
    if (!table) {
        table = allocate(1, sizeof *table);
        table->next = tables;
        table->dtype = dtype;
        table->shape = shape;
        fill_table(table);
        tables = table;
    }
    pthread_mutex_unlock(&lock);
    return &table->values[0][0];
}

/* An element is about sqrt(k)/3 in size, and its partial sums stay under 2 sqrt(k). */
struct product matmul_tolerance(enum dtype dtype, struct shape shape)
{
    const double k = (double)shape.k;
    struct product product = {.dtype = dtype_of_product(dtype), .columns = shape.n};
    if (dtype == DTYPE_F32 || dtype == DTYPE_F64)
        /* Rounding to nearest: errors add like a random walk, and this is 16 deviations of it for
         * the largest elements. For f64 the reference rounds as much again. */
        product.absolute_error = k * (dtype == DTYPE_F32 ? 0x1p-21 : 0x1p-49);
    else
        /* Tensor cores truncate, so errors add up: an f32 ulp of the sum for every four terms. */
        product.absolute_error = k * 0x1p-21 + k * sqrt(k) * 0x1p-24;
    if (dtype == DTYPE_FP8) /* they keep some 13 bits between additions to the f32 sum */
        product.absolute_error += sqrt(k) * 0x1p-8;
    /* One unit in the last place of a narrow output. */
    if (product.dtype == DTYPE_BF16)
        product.relative_error = 0x1p-7;
    else if (product.dtype == DTYPE_F16)
        product.relative_error = 0x1p-10;
    return product;
}
