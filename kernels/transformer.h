/* The element-wise and row-wise parts of a transformer, forward beside backward. Activations and
 * the weights that they meet are of `dtype`: f32, or on a GPU also bf16. Statistics, losses and the
 * weights' gradients are f32, and those gradients are added to what is there.
 *
 * Shapes are row-major, and use these letters, here and in the model that calls these kernels:
 *   B  sequences in one pass        C  the model's width (channels)
 *   T  tokens in a sequence         H  attention heads
 *   N  T B, all tokens of a pass    D  C / H, the width of a head
 *   V  the vocabulary, padded       W  rows.width: C, 3C, 4C or V
 *   Tp T rounded up to PACK
 * A shape (N, W) is also (T, B, W): all sequences' first tokens come first. d_x is the gradient of
 * x, and has its shape. */
#pragma once

#include "kernels/dtype.h"

/* Kernels take this many neighbours at a time, so every width is a multiple of it. */
enum { PACK = 8 };

#define NORM_EPSILON 1e-5F
/* GELU's tanh form is x sigmoid(x (GELU_LINEAR + GELU_CUBIC x^2)). */
#define GELU_LINEAR 1.5957691216F
#define GELU_CUBIC (0.044715F * GELU_LINEAR)

/* A dense (N, W) matrix. Row r is position r / B of sequence r % B. */
struct rows {
    enum dtype dtype;
    int count;     /* N */
    int width;     /* W */
    int sequences; /* B */
};

/* Attention scores, (B H, T, Tp). In row t, only columns 0 to t are scores. The kernels write zeros
 * from there to the next multiple of `block`, and touch nothing beyond. They load the whole pack
 * that holds column t, so all of it must have been written. */
struct scores {
    enum dtype dtype;
    int matrices; /* B H */
    int length;   /* T */
    int lead;     /* Tp */
    int block;
    float scale; /* of the scores, before the softmax */
};

ANYWHERE int scores_row_end(struct scores scores, int position)
{
    const int end = (position / scores.block + 1) * scores.block;
    return end < scores.lead ? end : scores.lead;
}

/* out (N, C), tokens (N), by_token (V, C), by_position (T or more, C)
 * out[t, b] = by_token[tokens[t, b]] + by_position[t] */
KERNEL_API int kernel_embed(struct queue queue, struct rows rows, void *out, const int32_t *tokens,
                            const void *by_token, const void *by_position);
/* d_out (N, C), tokens (N), d_by_token (V, C), d_by_position (T or more, C) */
KERNEL_API int kernel_embed_backward(struct queue queue, struct rows rows, const void *d_out,
                                     const int32_t *tokens, float *d_by_token,
                                     float *d_by_position);

/* out and in (N, C), moments (N, 2), gain and bias (C)
 * Layer normalisation. `moments` gets each row's mean and 1 / its standard deviation. */
KERNEL_API int kernel_norm(struct queue queue, struct rows rows, void *out, float *moments,
                           const void *in, const void *gain, const void *bias);
/* d_out, in and d_in (N, C), moments (N, 2), gain, d_gain, d_bias and d_in_sums (C)
 * Adds to d_in, and then adds d_in's column sums to d_in_sums unless that is NULL. */
KERNEL_API int kernel_norm_backward(struct queue queue, struct rows rows, const void *d_out,
                                    const float *moments, const void *in, const void *gain,
                                    void *d_in, float *d_gain, float *d_bias, float *d_in_sums);

/* out and in (N, W) */
KERNEL_API int kernel_gelu(struct queue queue, struct rows rows, void *out, const void *in);
/* gradient and in (N, W), d_bias (W)
 * Turns `gradient` from d_out into d_in, and adds d_in's column sums to d_bias. */
KERNEL_API int kernel_gelu_backward(struct queue queue, struct rows rows, void *gradient,
                                    const void *in, float *d_bias);
/* d_out (N, W), d_bias (W)
 * Adds d_out's column sums to d_bias. */
KERNEL_API int kernel_bias_backward(struct queue queue, struct rows rows, const void *d_out,
                                    float *d_bias);

/* data (B H, T, Tp)
 * Turns scores into probabilities. */
KERNEL_API int kernel_softmax(struct queue queue, struct scores scores, void *data);
/* gradient and probabilities (B H, T, Tp)
 * Turns `gradient` from the probabilities' into the scores'. */
KERNEL_API int kernel_softmax_backward(struct queue queue, struct scores scores, void *gradient,
                                       const void *probabilities);

/* logits (N, V), targets and losses (N)
 * Gives each row's loss over its first `classes` columns, and replaces the logits with `scale`
 * times that loss's gradient. */
KERNEL_API int kernel_cross_entropy(struct queue queue, struct rows rows, int classes, void *logits,
                                    const int32_t *targets, float scale, float *losses);
