/* The element-wise and row-wise parts of a transformer, forward beside backward. Activations and
 * the weights that they meet are of `dtype`: f32, or on a GPU also bf16. Statistics, losses and the
 * weights' gradients are f32, and those gradients are added to what is there. */
#pragma once

#include "kernels/dtype.h"

/* Kernels take this many neighbours at a time, so every width is a multiple of it. */
enum { PACK = 8 };

#define NORM_EPSILON 1e-5F
/* GELU's tanh form is x sigmoid(x (GELU_LINEAR + GELU_CUBIC x^2)). */
#define GELU_LINEAR 1.5957691216F
#define GELU_CUBIC (0.044715F * GELU_LINEAR)

/* A dense matrix with a row for each token. Row r is position r / sequences of its sequence. */
struct rows {
    enum dtype dtype;
    int count, width, sequences;
};

/* Square matrices of attention scores, whose rows lie `lead` apart. Of row t, columns 0 to t count;
 * the kernels write zeros from there to the next multiple of `block`, and touch nothing beyond.
 * They load the whole pack that holds column t, so all of it must have been written. */
struct scores {
    enum dtype dtype;
    int matrices, length, lead, block;
    float scale;
};

ANYWHERE int scores_row_end(struct scores scores, int position)
{
    const int end = (position / scores.block + 1) * scores.block;
    return end < scores.lead ? end : scores.lead;
}

KERNEL_API int kernel_embed(struct queue queue, struct rows rows, void *out, const int32_t *tokens,
                            const void *by_token, const void *by_position);
KERNEL_API int kernel_embed_backward(struct queue queue, struct rows rows, const void *d_out,
                                     const int32_t *tokens, float *d_by_token,
                                     float *d_by_position);

/* Layer normalisation. `moments` gets each row's mean and reciprocal deviation. */
KERNEL_API int kernel_norm(struct queue queue, struct rows rows, void *out, float *moments,
                           const void *in, const void *gain, const void *bias);
/* Adds to d_in. */
KERNEL_API int kernel_norm_backward(struct queue queue, struct rows rows, const void *d_out,
                                    const float *moments, const void *in, const void *gain,
                                    void *d_in, float *d_gain, float *d_bias);

KERNEL_API int kernel_gelu(struct queue queue, struct rows rows, void *out, const void *in);
/* Turns the output's gradient into the input's, and adds its column sums to d_bias. */
KERNEL_API int kernel_gelu_backward(struct queue queue, struct rows rows, void *gradient,
                                    const void *in, float *d_bias);
KERNEL_API int kernel_bias_backward(struct queue queue, struct rows rows, const void *d_out,
                                    float *d_bias);

/* Both work in place. */
KERNEL_API int kernel_softmax(struct queue queue, struct scores scores, void *data);
KERNEL_API int kernel_softmax_backward(struct queue queue, struct scores scores, void *gradient,
                                       const void *probabilities);

/* Gives each row's loss over its first `classes` columns, and replaces the logits with `scale`
 * times that loss's gradient. */
KERNEL_API int kernel_cross_entropy(struct queue queue, struct rows rows, int classes, void *logits,
                                    const int32_t *targets, float scale, float *losses);
