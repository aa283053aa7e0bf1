/* GPT-2's loss on one sequence in plain loops and doubles, sharing no arithmetic with the product.
 */
#pragma once

#include <stdlib.h>

#include "shared/gpt2/gpt.h"

struct reference {
    struct gpt_shape shape;
    const double *weights;
};

static const double *reference_part(struct reference r, int layer, enum part part)
{
    return r.weights + gpt_offset(r.shape, layer, part);
}

static void reference_norm(struct reference r, int layer, enum part gain, const double *x,
                           double *y)
{
    const double *g = reference_part(r, layer, gain), *b = reference_part(r, layer, gain + 1);
    const int w = r.shape.width;
    for (int t = 0; t < r.shape.context; t++, x += w, y += w) {
        double mean = 0, variance = 0;
        for (int i = 0; i < w; i++)
            mean += x[i] / w;
        for (int i = 0; i < w; i++)
            variance += (x[i] - mean) * (x[i] - mean) / w;
        for (int i = 0; i < w; i++)
            y[i] = (x[i] - mean) / sqrt(variance + 1e-5) * g[i] + b[i];
    }
}

/* y = kept y + x W + b, with sizes in widths. */
static void reference_linear(struct reference r, int layer, enum part matrix, enum part bias,
                             const double *x, int inputs, double kept, double *y, int outputs)
{
    const double *m = reference_part(r, layer, matrix), *b = reference_part(r, layer, bias);
    inputs *= r.shape.width;
    outputs *= r.shape.width;
    for (int t = 0; t < r.shape.context; t++, x += inputs, y += outputs) {
        for (int o = 0; o < outputs; o++)
            y[o] = kept * y[o] + b[o];
        for (int i = 0; i < inputs; i++)
            for (int o = 0; o < outputs; o++)
                y[o] += x[i] * m[i * outputs + o];
    }
}

static double reference_dot(const double *x, const double *y, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += x[i] * y[i];
    return sum;
}

static void reference_attend(struct gpt_shape s, const double *qkv, double *y)
{
    const int d = s.width / s.heads;
    memset(y, 0, sizeof *y * s.context * s.width);
    for (int t = 0; t < s.context; t++) {
        for (int h = 0; h < s.heads; h++) {
            double total = 0, *out = y + t * s.width + h * d;
            for (int u = 0; u <= t; u++) {
                const double *key = qkv + 3 * (u * s.width + h * d) + d;
                const double p =
                    exp(reference_dot(qkv + 3 * (t * s.width + h * d), key, d) / sqrt(d));
                total += p;
                for (int i = 0; i < d; i++)
                    out[i] += p * key[d + i];
            }
            for (int i = 0; i < d; i++)
                out[i] /= total;
        }
    }
}

/* The sum over the sequence, whose tokens lie `stride` apart. */
static double reference_loss(struct reference r, const int32_t *tokens, int stride)
{
    const struct gpt_shape s = r.shape;
    const int w = s.width, all = s.context * w;
    const double *embeddings = reference_part(r, 0, PART_TOKENS);
    double *x = allocate(6 * (size_t)all, sizeof *x), *y = x + all, *wide = y + all, loss = 0;
    for (int i = 0; i < all; i++)
        x[i] = embeddings[tokens[i / w * stride] * w + i % w] +
               reference_part(r, 0, PART_POSITIONS)[i];
    for (int layer = 0; layer < s.layers; layer++) {
        reference_norm(r, layer, PART_NORM1_GAIN, x, y);
        reference_linear(r, layer, PART_QKV, PART_QKV_BIAS, y, 1, 0, wide, 3);
        reference_attend(s, wide, y);
        reference_linear(r, layer, PART_MIX, PART_MIX_BIAS, y, 1, 1, x, 1);
        reference_norm(r, layer, PART_NORM2_GAIN, x, y);
        reference_linear(r, layer, PART_EXPAND, PART_EXPAND_BIAS, y, 1, 0, wide, 4);
        for (double *v = wide; v < wide + 4 * all; v++)
            *v *= (1 + tanh(sqrt(2 / M_PI) * (*v + 0.044715 * *v * *v * *v))) / 2;
        reference_linear(r, layer, PART_SHRINK, PART_SHRINK_BIAS, wide, 4, 1, x, 1);
    }
    reference_norm(r, 0, PART_FINAL_GAIN, x, y);
    for (int t = 0; t < s.context; t++) {
        double total = 0;
        for (int v = 0; v < s.vocabulary; v++)
            total += exp(reference_dot(y + t * w, embeddings + v * w, w));
        loss += log(total) - reference_dot(y + t * w, embeddings + tokens[(t + 1) * stride] * w, w);
    }
    free(x);
    return loss;
}
