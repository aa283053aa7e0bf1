/* OpenBLAS runs single-threaded, and the lane's own threads split the rows. Its pool would be one
 * for the whole process, so lanes that are threads would not do the same work as processes. */
#include "lane/backend/gemm.h"

#include <cblas.h>
#include <stdlib.h>

#include "kernels/cpu/parallel.h"

struct gemm {
    enum dtype dtype;
    struct shape shape;
    int threads;
    const void *a, *b;
    void *c;
};

enum status gemm_create(struct stream *stream, enum dtype dtype, struct shape shape,
                        void *workspace, uint64_t workspace_bytes, struct gemm **gemm)
{
    (void)workspace, (void)workspace_bytes;
    if (dtype != DTYPE_F32 && dtype != DTYPE_F64)
        return FAIL(STATUS_UNSUPPORTED, "the CPU backend multiplies only f32 and f64");
    *gemm = allocate(1, sizeof **gemm);
    **gemm = (struct gemm){.dtype = dtype, .shape = shape, .threads = stream_queue(stream).width};
    return STATUS_OK;
}

int gemm_choices(const struct gemm *gemm)
{
    (void)gemm;
    return 1;
}

static void multiply_rows(void *context, uint64_t begin, uint64_t end)
{
    const struct gemm *gemm = context;
    int m = (int)(end - begin), n = (int)gemm->shape.n, k = (int)gemm->shape.k;
    uint64_t a = begin * gemm->shape.k, c = begin * gemm->shape.n;
    if (gemm->dtype == DTYPE_F64)
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1,
                    (const double *)gemm->a + a, k, gemm->b, n, 0, (double *)gemm->c + c, n);
    else
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1,
                    (const float *)gemm->a + a, k, gemm->b, n, 0, (float *)gemm->c + c, n);
}

enum status gemm_run(struct gemm *gemm, int choice, const void *a, const void *b, void *c)
{
    (void)choice;
    gemm->a = a;
    gemm->b = b;
    gemm->c = c;
    parallel_for(gemm->threads, gemm->shape.m, 16, multiply_rows, gemm);
    return STATUS_OK;
}

void gemm_destroy(struct gemm *gemm)
{
    free(gemm);
}
