/* OpenBLAS runs single-threaded, as in gemm.c. The lane's threads split a batch, or else the longer
 * side of the result. Small products have a kernel of their own. */
#include "lane/backend/blas.h"

#include <cblas.h>
#include <stdlib.h>

#include "kernels/cpu/parallel.h"
#include "kernels/cpu/small_product.h"

enum { EDGE_GRANULE = 16 };

struct blas {
    int threads;
};

/* A rectangle of one of the batch's results. */
struct part {
    uint64_t matrix, row, rows, column, columns;
};

enum status blas_create(struct stream *stream, void *workspace, uint64_t workspace_bytes,
                        struct blas **blas)
{
    (void)workspace, (void)workspace_bytes;
    *blas = allocate(1, sizeof **blas);
    (*blas)->threads = stream_queue(stream).width;
    return STATUS_OK;
}

static float *element_of(struct matrix x, uint64_t matrix, uint64_t row, uint64_t column)
{
    return (float *)x.data + matrix * x.stride +
           (x.transposed ? column * x.lead + row : row * x.lead + column);
}

/* This takes the place of the pass in which OpenBLAS would zero the result. */
EVERY_VECTOR_WIDTH static void start_result(struct small_product p)
{
    for (uint64_t start = 0; start < p.shape.m * p.c_lead; start += p.c_lead)
#pragma omp simd
        for (uint64_t i = 0; i < p.shape.n; i++)
            p.c[start + i] = (p.addend ? p.addend[start + i] : 0) + (p.bias ? p.bias[i] : 0);
}

static void multiply(const struct multiplication *m, struct part part)
{
    float *c = element_of(m->c, part.matrix, part.row, part.column);
    const struct small_product p = {
        .shape = {.m = part.rows, .n = part.columns, .k = m->shape.k},
        .a = element_of(m->a, part.matrix, part.row, 0),
        .b = element_of(m->b, part.matrix, 0, part.column),
        .c = c,
        .a_lead = m->a.lead,
        .b_lead = m->b.lead,
        .c_lead = m->c.lead,
        .a_transposed = m->a.transposed,
        .b_transposed = m->b.transposed,
        .addend = m->addend ? (const float *)m->addend + (c - (const float *)m->c.data) : NULL,
        .bias = m->bias ? (const float *)m->bias + part.column : NULL};
    if (small_product_run(&p))
        return;
    if (p.bias || p.addend != c)
        start_result(p);
    cblas_sgemm(CblasRowMajor, p.a_transposed ? CblasTrans : CblasNoTrans,
                p.b_transposed ? CblasTrans : CblasNoTrans, (int)p.shape.m, (int)p.shape.n,
                (int)p.shape.k, 1, p.a, (int)p.a_lead, p.b, (int)p.b_lead, 1, c, (int)p.c_lead);
}

static void multiply_matrices(void *context, uint64_t begin, uint64_t end)
{
    const struct multiplication *m = context;
    for (uint64_t matrix = begin; matrix < end; matrix++)
        multiply(m, (struct part){.matrix = matrix, .rows = m->shape.m, .columns = m->shape.n});
}

static void multiply_rows(void *context, uint64_t begin, uint64_t end)
{
    const struct multiplication *m = context;
    multiply(m, (struct part){.row = begin, .rows = end - begin, .columns = m->shape.n});
}

static void multiply_columns(void *context, uint64_t begin, uint64_t end)
{
    const struct multiplication *m = context;
    multiply(m, (struct part){.rows = m->shape.m, .column = begin, .columns = end - begin});
}

enum status blas_multiply(struct blas *blas, const struct multiplication *multiplication)
{
    struct multiplication m = *multiplication;
    if (m.operands != DTYPE_F32 || m.result != DTYPE_F32)
        return FAIL(STATUS_UNSUPPORTED, "the CPU backend trains only in f32");
    if (m.batch > 1)
        parallel_for(blas->threads, m.batch, 1, multiply_matrices, &m);
    else if (m.shape.m >= m.shape.n)
        parallel_for(blas->threads, m.shape.m, EDGE_GRANULE, multiply_rows, &m);
    else
        parallel_for(blas->threads, m.shape.n, EDGE_GRANULE, multiply_columns, &m);
    return STATUS_OK;
}

void blas_destroy(struct blas *blas)
{
    free(blas);
}
