#include "kernels/matmul.h"

#include "kernels/cpu/parallel.h"
#include "kernels/cpu/product.h"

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

int kernel_matmul_tiled(struct queue queue, const float *a, const float *b, float *c,
                        struct shape shape)
{
    product_run(queue.width, &(struct cpu_product){.shape = shape,
                                                   .a = a,
                                                   .b = b,
                                                   .c = c,
                                                   .a_lead = shape.k,
                                                   .b_lead = shape.n,
                                                   .c_lead = shape.n});
    return 0;
}
