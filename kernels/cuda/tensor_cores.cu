#include "kernels/cuda/tensor_cores.h"

/* wgmma exists on compute capability 9.0 alone: Blackwell dropped it. */
static tensor_launchers launchers_for(struct queue queue)
{
    return queue.capability == 90 ? wgmma_launchers() : mma_launchers();
}

int kernel_matmul_tensor(struct queue queue, const void *a, const void *b, void *c,
                         struct shape shape)
{
    return launchers_for(queue).matmul(queue, a, b, c, shape);
}

int kernel_attention(struct queue queue, struct attention shape, void *out, float *log_sums,
                     const void *qkv)
{
    return launchers_for(queue).attention(queue, shape, out, log_sums, qkv);
}

int kernel_attention_backward(struct queue queue, struct attention shape, void *d_qkv,
                              const void *d_out, const void *out, const float *log_sums,
                              const void *qkv, float *scratch)
{
    return launchers_for(queue).attention_backward(queue, shape, d_qkv, d_out, out, log_sums, qkv,
                                                   scratch);
}
