/* What only a GPU's tensor cores do. The planner keeps all of it from CPU lanes. */
#include <errno.h>

#include "kernels/attention.h"
#include "kernels/matmul.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

int kernel_matmul_tensor(struct queue queue, const void *a, const void *b, void *c,
                         struct shape shape)
{
    return ENOTSUP;
}

int kernel_attention(struct queue queue, struct attention shape, void *out, float *log_sums,
                     const void *qkv)
{
    return ENOTSUP;
}

int kernel_attention_backward(struct queue queue, struct attention shape, void *d_qkv,
                              const void *d_out, const void *out, const float *log_sums,
                              const void *qkv, float *scratch)
{
    return ENOTSUP;
}
/* NOLINTEND(misc-unused-parameters) */
