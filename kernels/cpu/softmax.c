/* Softmax over attention scores and over the vocabulary. A row stays in the first-level cache from
 * its first pass to its last. */
#include "kernels/cpu/packs.h"

enum { SUM_PART = 64 * PACK };

struct attention_work {
    struct scores scores;
    float *data;
    const float *probabilities;
};

struct loss_work {
    int width, classes;
    float *logits;
    const int32_t *targets;
    float scale, *losses;
};

/* Turns the first `count` of the row into `total` times the softmax of `scale` times themselves,
 * and the rest up to `end` into zeros. Returns the sum of e^(scale (x - most)). */
INLINED float softmax_row(float *row, int count, int end, float scale, float total, float *most)
{
    const int last = (count - 1) / PACK * PACK;
    AT(row + last) = pack_head(AT(row + last), count - last, -INFINITY);
    pack largest = AT(row + last), sums = {0};
    for (int c = 0; c < last; c += PACK)
        largest = pack_larger(AT(row + c), largest);
    const float top = pack_max(largest);
    /* In parts: added one by one to a sum near 1, a vocabulary's many tiny terms would be lost. */
    for (int first = 0; first <= last; first += SUM_PART) {
        pack part = {0};
        for (int c = first; c <= last && c < first + SUM_PART; c += PACK)
            part += AT(row + c) = pack_exp((AT(row + c) - top) * scale);
        sums += part;
    }
    const float sum = pack_sum(sums), factor = total / sum;
    for (int c = 0; c <= last; c += PACK)
        AT(row + c) *= factor;
    for (int c = last + PACK; c < end; c += PACK)
        AT(row + c) = pack_of(0);
    *most = top;
    return sum;
}

WITH_PACKS static void softmax(void *context, uint64_t begin, uint64_t end)
{
    const struct attention_work w = *(struct attention_work *)context;
    float *row = w.data + begin * w.scores.length * w.scores.lead, most;
    for (uint64_t matrix = begin; matrix < end; matrix++)
        for (int t = 0; t < w.scores.length; t++, row += w.scores.lead)
            softmax_row(row, t + 1, scores_row_end(w.scores, t), w.scores.scale, 1, &most);
}

int kernel_softmax(struct queue queue, struct scores scores, void *data)
{
    parallel_for(queue.width, (uint64_t)scores.matrices, 1, softmax,
                 &(struct attention_work){.scores = scores, .data = data});
    return 0;
}

WITH_PACKS static void softmax_backward(void *context, uint64_t begin, uint64_t end)
{
    const struct attention_work w = *(struct attention_work *)context;
    uint64_t start = begin * w.scores.length * w.scores.lead;
    for (uint64_t matrix = begin; matrix < end; matrix++) {
        for (int t = 0; t < w.scores.length; t++, start += w.scores.lead) {
            const float *p = w.probabilities + start;
            float *d = w.data + start;
            const int last = t / PACK * PACK, row_end = scores_row_end(w.scores, t);
            AT(d + last) = pack_head(AT(d + last), t + 1 - last, 0);
            pack sums = {0};
            for (int c = 0; c <= last; c += PACK)
                sums += AT(p + c) * AT(d + c);
            const float mean = pack_sum(sums);
            for (int c = 0; c <= last; c += PACK)
                AT(d + c) = AT(p + c) * (AT(d + c) - mean) * w.scores.scale;
            for (int c = last + PACK; c < row_end; c += PACK)
                AT(d + c) = pack_of(0);
        }
    }
}

int kernel_softmax_backward(struct queue queue, struct scores scores, void *gradient,
                            const void *probabilities)
{
    parallel_for(queue.width, (uint64_t)scores.matrices, 1, softmax_backward,
                 &(struct attention_work){
                     .scores = scores, .data = gradient, .probabilities = probabilities});
    return 0;
}

WITH_PACKS static void cross_entropy(void *context, uint64_t begin, uint64_t end)
{
    const struct loss_work w = *(struct loss_work *)context;
    for (uint64_t r = begin; r < end; r++) {
        float *row = w.logits + r * w.width, most;
        const float chosen = row[w.targets[r]];
        const float sum = softmax_row(row, w.classes, w.width, 1, w.scale, &most);
        w.losses[r] = logf(sum) + (most - chosen);
        row[w.targets[r]] -= w.scale;
    }
}

int kernel_cross_entropy(struct queue queue, struct rows rows, int classes, void *logits,
                         const int32_t *targets, float scale, float *losses)
{
    parallel_for(queue.width, (uint64_t)rows.count, 1, cross_entropy,
                 &(struct loss_work){.width = rows.width,
                                     .classes = classes,
                                     .logits = logits,
                                     .targets = targets,
                                     .scale = scale,
                                     .losses = losses});
    return 0;
}
