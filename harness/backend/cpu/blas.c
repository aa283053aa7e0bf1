/* OpenBLAS runs single-threaded, as in gemm.c. The lane's threads split a batch, or else the longer
 * side of the result. */
#include "backend/blas.h"

#include <cblas.h>
#include <stdlib.h>

#include "kernels/cpu/parallel.h"

enum { EDGE_GRANULE = 16 };

struct blas {
    int threads;
};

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

static uint64_t offset_of(struct matrix x, uint64_t matrix, uint64_t row, uint64_t column)
{
    return matrix * x.stride + (x.transposed ? column * x.lead + row : row * x.lead + column);
}

/* This takes the place of the pass in which OpenBLAS would zero the result. */
EVERY_VECTOR_WIDTH static void start_result(const struct multiplication *m, struct part p)
{
    for (uint64_t r = p.row; r < p.row + p.rows; r++) {
        const uint64_t offset = offset_of(m->c, p.matrix, r, p.column);
        float *c = (float *)m->c.data + offset;
        const float *addend = m->addend ? (const float *)m->addend + offset : NULL;
        const float *bias = m->bias ? (const float *)m->bias + p.column : NULL;
        for (uint64_t i = 0; i < p.columns; i++)
            c[i] = (addend ? addend[i] : 0) + (bias ? bias[i] : 0);
    }
}

static void multiply(const struct multiplication *m, struct part p)
{
    if (m->bias || m->addend != m->c.data)
        start_result(m, p);
    cblas_sgemm(CblasRowMajor, m->a.transposed ? CblasTrans : CblasNoTrans,
                m->b.transposed ? CblasTrans : CblasNoTrans, (int)p.rows, (int)p.columns,
                (int)m->shape.k, 1, (const float *)m->a.data + offset_of(m->a, p.matrix, p.row, 0),
                (int)m->a.lead, (const float *)m->b.data + offset_of(m->b, p.matrix, 0, p.column),
                (int)m->b.lead, 1, (float *)m->c.data + offset_of(m->c, p.matrix, p.row, p.column),
                (int)m->c.lead);
}

static void multiply_matrices(void *context, uint64_t begin, uint64_t end)
{
    const struct multiplication *m = context;
    for (uint64_t matrix = begin; matrix < end; matrix++)
        multiply(m, (struct part){matrix, 0, m->shape.m, 0, m->shape.n});
}

static void multiply_rows(void *context, uint64_t begin, uint64_t end)
{
    const struct multiplication *m = context;
    multiply(m, (struct part){0, begin, end - begin, 0, m->shape.n});
}

static void multiply_columns(void *context, uint64_t begin, uint64_t end)
{
    const struct multiplication *m = context;
    multiply(m, (struct part){0, 0, m->shape.m, begin, end - begin});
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
