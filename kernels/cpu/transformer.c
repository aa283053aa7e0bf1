/* Threads split rows, or columns where columns are summed, so that no sum depends on how many
 * threads there are. */
#include "kernels/cpu/packs.h"

enum { LINE_FLOATS = 16, GELU_RUN = 256 };

/* Each kernel uses the members that its parameters name. */
struct work {
    struct rows rows;
    const int32_t *tokens;
    const float *in, *d_out, *gain, *bias, *moments, *by_token, *by_position;
    float *out, *new_moments, *d_in, *d_gain, *d_bias, *d_by_token, *d_by_position;
};

static int over_rows(struct queue queue, range_function *function, struct work work)
{
    parallel_for(queue.width, (uint64_t)work.rows.count, 1, function, &work);
    return 0;
}

static int over_columns(struct queue queue, range_function *function, struct work work)
{
    parallel_for(queue.width, (uint64_t)work.rows.width, LINE_FLOATS, function, &work);
    return 0;
}

WITH_PACKS static void embed(void *context, uint64_t begin, uint64_t end)
{
    const struct work w = *(struct work *)context;
    const uint64_t width = w.rows.width;
    for (uint64_t r = begin; r < end; r++) {
        const float *token = w.by_token + w.tokens[r] * width;
        const float *position = w.by_position + r / w.rows.sequences * width;
        for (uint64_t c = 0; c < width; c += PACK)
            AT(w.out + r * width + c) = AT(token + c) + AT(position + c);
    }
}

int kernel_embed(struct queue queue, struct rows rows, void *out, const int32_t *tokens,
                 const void *by_token, const void *by_position)
{
    return over_rows(queue, embed,
                     (struct work){.rows = rows,
                                   .tokens = tokens,
                                   .out = out,
                                   .by_token = by_token,
                                   .by_position = by_position});
}

WITH_PACKS static void embed_backward(void *context, uint64_t begin, uint64_t end)
{
    const struct work w = *(struct work *)context;
    const uint64_t width = w.rows.width;
    for (int r = 0; r < w.rows.count; r++) {
        float *token = w.d_by_token + w.tokens[r] * width;
        float *position = w.d_by_position + r / w.rows.sequences * width;
        for (uint64_t c = begin; c < end; c += PACK) {
            AT(token + c) += AT(w.d_out + r * width + c);
            AT(position + c) += AT(w.d_out + r * width + c);
        }
    }
}

int kernel_embed_backward(struct queue queue, struct rows rows, const void *d_out,
                          const int32_t *tokens, float *d_by_token, float *d_by_position)
{
    return over_columns(queue, embed_backward,
                        (struct work){.rows = rows,
                                      .tokens = tokens,
                                      .d_out = d_out,
                                      .d_by_token = d_by_token,
                                      .d_by_position = d_by_position});
}

WITH_PACKS static void norm(void *context, uint64_t begin, uint64_t end)
{
    const struct work w = *(struct work *)context;
    const int width = w.rows.width;
    for (uint64_t r = begin; r < end; r++) {
        const float *in = w.in + r * width;
        pack sum = {0}, squares = {0};
        for (int c = 0; c < width; c += PACK)
            sum += AT(in + c);
        const float mean = pack_sum(sum) / width;
        for (int c = 0; c < width; c += PACK)
            squares += (AT(in + c) - mean) * (AT(in + c) - mean);
        const float scale = 1 / sqrtf(pack_sum(squares) / width + NORM_EPSILON);
        for (int c = 0; c < width; c += PACK)
            AT(w.out + r * width + c) =
                (AT(in + c) - mean) * scale * AT(w.gain + c) + AT(w.bias + c);
        w.new_moments[2 * r] = mean;
        w.new_moments[2 * r + 1] = scale;
    }
}

int kernel_norm(struct queue queue, struct rows rows, void *out, float *moments, const void *in,
                const void *gain, const void *bias)
{
    return over_rows(queue, norm,
                     (struct work){.rows = rows,
                                   .out = out,
                                   .new_moments = moments,
                                   .in = in,
                                   .gain = gain,
                                   .bias = bias});
}

WITH_PACKS static void norm_backward_input(void *context, uint64_t begin, uint64_t end)
{
    const struct work w = *(struct work *)context;
    const int width = w.rows.width;
    for (uint64_t r = begin; r < end; r++) {
        const float *in = w.in + r * width, *d_out = w.d_out + r * width;
        const float mean = w.moments[2 * r], scale = w.moments[2 * r + 1];
        pack sum = {0}, along = {0};
        for (int c = 0; c < width; c += PACK) {
            const pack d = AT(d_out + c) * AT(w.gain + c);
            sum += d;
            along += d * (AT(in + c) - mean);
        }
        const float shift = pack_sum(sum) / width, slope = pack_sum(along) * scale * scale / width;
        for (int c = 0; c < width; c += PACK)
            AT(w.d_in + r * width + c) +=
                scale * (AT(d_out + c) * AT(w.gain + c) - shift - (AT(in + c) - mean) * slope);
    }
}

WITH_PACKS static void norm_backward_weights(void *context, uint64_t begin, uint64_t end)
{
    const struct work w = *(struct work *)context;
    for (uint64_t r = 0; r < (uint64_t)w.rows.count; r++) {
        const float *in = w.in + r * w.rows.width, *d_out = w.d_out + r * w.rows.width;
        const float mean = w.moments[2 * r], scale = w.moments[2 * r + 1];
        for (uint64_t c = begin; c < end; c += PACK) {
            AT(w.d_gain + c) += AT(d_out + c) * ((AT(in + c) - mean) * scale);
            AT(w.d_bias + c) += AT(d_out + c);
        }
    }
}

int kernel_norm_backward(struct queue queue, struct rows rows, const void *d_out,
                         const float *moments, const void *in, const void *gain, void *d_in,
                         float *d_gain, float *d_bias, float *d_in_sums)
{
    const struct work work = {.rows = rows,
                              .d_out = d_out,
                              .moments = moments,
                              .in = in,
                              .gain = gain,
                              .d_in = d_in,
                              .d_gain = d_gain,
                              .d_bias = d_bias};
    over_rows(queue, norm_backward_input, work);
    over_columns(queue, norm_backward_weights, work);
    return d_in_sums ? kernel_bias_backward(queue, rows, d_in, d_in_sums) : 0;
}

/* GELU is x / divisor. The divisors of up to GELU_RUN elements get a loop of their own: with the
 * division too, each element is so long a chain that the core cannot overlap enough of them. */
INLINED void gelu_divisors(const float *in, uint64_t count, float *divisors)
{
    for (uint64_t c = 0; c < count; c += PACK) {
        const pack x = AT(in + c), exponent = x * (-GELU_LINEAR - GELU_CUBIC * x * x);
        AT(divisors + c) = pack_choose(exponent > 30.F, pack_of(INFINITY), 1 + pack_exp(exponent));
    }
}

WITH_PACKS static void gelu(void *context, uint64_t begin, uint64_t end)
{
    const struct work w = *(struct work *)context;
    _Alignas(64) float divisors[GELU_RUN];
    for (uint64_t i = begin * w.rows.width; i < end * w.rows.width; i += GELU_RUN) {
        const uint64_t count = smaller(GELU_RUN, end * w.rows.width - i);
        gelu_divisors(w.in + i, count, divisors);
        for (uint64_t c = 0; c < count; c += PACK)
            AT(w.out + i + c) = AT(w.in + i + c) / AT(divisors + c);
    }
}

int kernel_gelu(struct queue queue, struct rows rows, void *out, const void *in)
{
    return over_rows(queue, gelu, (struct work){.rows = rows, .out = out, .in = in});
}

INLINED void gelu_backward_run(const float *in, uint64_t count, float *gradient, float *d_bias)
{
    _Alignas(64) float divisors[GELU_RUN];
    gelu_divisors(in, count, divisors);
    for (uint64_t c = 0; c < count; c += PACK) {
        const pack x = AT(in + c), gate = 1 / AT(divisors + c);
        const pack inner = x * (GELU_LINEAR + 3 * GELU_CUBIC * x * x);
        const pack d = AT(gradient + c) * gate * (1 + (1 - gate) * inner);
        AT(gradient + c) = d;
        AT(d_bias + c) += d;
    }
}

WITH_PACKS static void gelu_backward(void *context, uint64_t begin, uint64_t end)
{
    const struct work w = *(struct work *)context;
    for (uint64_t r = 0; r < (uint64_t)w.rows.count; r++) {
        for (uint64_t c = begin; c < end; c += GELU_RUN) {
            const uint64_t i = r * w.rows.width + c;
            gelu_backward_run(w.in + i, smaller(GELU_RUN, end - c), w.d_in + i, w.d_bias + c);
        }
    }
}

int kernel_gelu_backward(struct queue queue, struct rows rows, void *gradient, const void *in,
                         float *d_bias)
{
    return over_columns(queue, gelu_backward,
                        (struct work){.rows = rows, .d_in = gradient, .in = in, .d_bias = d_bias});
}

WITH_PACKS static void bias_backward(void *context, uint64_t begin, uint64_t end)
{
    const struct work w = *(struct work *)context;
    for (uint64_t r = 0; r < (uint64_t)w.rows.count; r++)
        for (uint64_t c = begin; c < end; c += PACK)
            AT(w.d_bias + c) += AT(w.d_out + r * w.rows.width + c);
}

int kernel_bias_backward(struct queue queue, struct rows rows, const void *d_out, float *d_bias)
{
    return over_columns(queue, bias_backward,
                        (struct work){.rows = rows, .d_out = d_out, .d_bias = d_bias});
}
