#include "kernels/cuda/softmax.cuh"
#include "kernels/cuda/transformer.cuh"

enum { THREADS = 256, PACKS_PER_LOSS_THREAD = 4 };

#define THREADS_FOR(count) blocks_for(count, THREADS), THREADS, 0, (cudaStream_t)queue.stream
#define TILES_OF(rows)                                                                             \
    dim3(blocks_for((rows).count, TILE_ROWS), blocks_for((rows).width, TILE_COLUMNS)),             \
        TILE_COLUMNS, 0, (cudaStream_t)queue.stream

static uint64_t elements(struct rows rows)
{
    return (uint64_t)rows.count * rows.width;
}

int kernel_embed(struct queue queue, struct rows rows, void *out, const int32_t *tokens,
                 const void *by_token, const void *by_position)
{
    embed<<<THREADS_FOR(elements(rows) / PACK)>>>(rows, out, tokens, by_token, by_position);
    return cudaGetLastError();
}

int kernel_embed_backward(struct queue queue, struct rows rows, const void *d_out,
                          const int32_t *tokens, float *d_by_token, float *d_by_position)
{
    embed_backward<<<THREADS_FOR(elements(rows) / rows.sequences)>>>(rows, d_out, tokens,
                                                                     d_by_token, d_by_position);
    return cudaGetLastError();
}

int kernel_norm(struct queue queue, struct rows rows, void *out, float *moments, const void *in,
                const void *gain, const void *bias)
{
    layer_norm<<<THREADS_FOR((uint64_t)rows.count * WARP)>>>(rows, out, moments, in, gain, bias);
    return cudaGetLastError();
}

int kernel_norm_backward(struct queue queue, struct rows rows, const void *d_out,
                         const float *moments, const void *in, const void *gain, void *d_in,
                         float *d_gain, float *d_bias, float *d_in_sums)
{
    layer_norm_backward_input<<<THREADS_FOR((uint64_t)rows.count * WARP)>>>(rows, d_out, moments,
                                                                            in, gain, d_in);
    layer_norm_backward_weights<<<TILES_OF(rows)>>>(rows, d_out, moments, in, d_in, d_gain, d_bias,
                                                    d_in_sums);
    return cudaGetLastError();
}

int kernel_gelu(struct queue queue, struct rows rows, void *out, const void *in)
{
    gelu<<<THREADS_FOR(elements(rows) / PACK)>>>(rows, out, in);
    return cudaGetLastError();
}

int kernel_gelu_backward(struct queue queue, struct rows rows, void *gradient, const void *in,
                         float *d_bias)
{
    gelu_backward<<<TILES_OF(rows)>>>(rows, gradient, in, d_bias);
    return cudaGetLastError();
}

int kernel_bias_backward(struct queue queue, struct rows rows, const void *d_out, float *d_bias)
{
    bias_backward<<<TILES_OF(rows)>>>(rows, d_out, d_bias);
    return cudaGetLastError();
}

int kernel_softmax(struct queue queue, struct scores scores, void *data)
{
    causal_softmax<<<THREADS_FOR((uint64_t)scores.matrices * scores.length * WARP)>>>(scores, data);
    return cudaGetLastError();
}

int kernel_softmax_backward(struct queue queue, struct scores scores, void *gradient,
                            const void *probabilities)
{
    causal_softmax_backward<<<THREADS_FOR((uint64_t)scores.matrices * scores.length * WARP)>>>(
        scores, gradient, probabilities);
    return cudaGetLastError();
}

int kernel_cross_entropy(struct queue queue, struct rows rows, int classes, void *logits,
                         const int32_t *targets, float scale, float *losses)
{
    const unsigned warps = min(blocks_for(rows.width, WARP * PACK * PACKS_PER_LOSS_THREAD),
                               (unsigned)LOSS_THREADS_MAX / WARP);
    cross_entropy<<<rows.count, warps * WARP, 0, (cudaStream_t)queue.stream>>>(
        rows, classes, logits, targets, scale, losses);
    return cudaGetLastError();
}
