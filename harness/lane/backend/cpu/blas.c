/* Training's products on the CPU, all by kernels/cpu/product.h. The lane's threads split a batch,
 * or else share the one product. */
#include "lane/backend/blas.h"

#include <stdlib.h>

#include "kernels/cpu/parallel.h"
#include "kernels/cpu/product.h"

struct blas {
    int threads;
};

enum status blas_create(struct stream *stream, void *workspace, uint64_t workspace_bytes,
                        struct blas **blas)
{
    (void)workspace, (void)workspace_bytes;
    *blas = allocate(1, sizeof **blas);
    (*blas)->threads = stream_queue(stream).width;
    return STATUS_OK;
}

static struct cpu_product product_at(const struct multiplication *m, uint64_t matrix)
{
    return (struct cpu_product){
        .shape = m->shape,
        .a = (const float *)m->a.data + matrix * m->a.stride,
        .b = (const float *)m->b.data + matrix * m->b.stride,
        .c = (float *)m->c.data + matrix * m->c.stride,
        .a_lead = m->a.lead,
        .b_lead = m->b.lead,
        .c_lead = m->c.lead,
        .a_transposed = m->a.transposed,
        .b_transposed = m->b.transposed,
        .addend = m->addend ? (const float *)m->addend + matrix * m->c.stride : NULL,
        .bias = m->bias,
    };
}

static void multiply_matrices(void *context, uint64_t begin, uint64_t end)
{
    for (uint64_t matrix = begin; matrix < end; matrix++) {
        const struct cpu_product product = product_at(context, matrix);
        product_run(1, &product);
    }
}

enum status blas_multiply(struct blas *blas, const struct multiplication *multiplication)
{
    struct multiplication m = *multiplication;
    if (m.operands != DTYPE_F32 || m.result != DTYPE_F32)
        return FAIL(STATUS_UNSUPPORTED, "the CPU backend trains only in f32");
    if (m.batch > 1) {
        parallel_for(blas->threads, m.batch, 1, multiply_matrices, &m);
    } else {
        const struct cpu_product product = product_at(&m, 0);
        product_run(blas->threads, &product);
    }
    return STATUS_OK;
}

bool blas_multiply_with_gelu(struct blas *blas, const struct multiplication *multiplication,
                             struct gelu_step gelu)
{
    (void)blas, (void)multiplication, (void)gelu;
    return false;
}

void blas_destroy(struct blas *blas)
{
    free(blas);
}
