/* Built without fused multiply-adds, so that all kinds of CPU round the same way. */
#include "kernels/optimizer.h"

#include <string.h>

#include "kernels/cpu/parallel.h"

enum { ACCUMULATORS = 16, NO_BF16_ON_THE_CPU = 1 };

struct fill {
    float *data;
    uint64_t key;
    float mean, deviation;
};

struct summing {
    const float *data;
    uint64_t count;
    void *partials;
};

struct update {
    struct adamw how;
    float *weights, *gradients, *means, *variances;
};

static void normal_fill(void *context, uint64_t begin, uint64_t end)
{
    const struct fill f = *(struct fill *)context;
    for (uint64_t i = begin; i < end; i++)
        f.data[i] = f.mean + normal_at(f.key, i, f.deviation);
}

int kernel_normal_fill(struct queue queue, float *data, uint64_t count, uint64_t key, float mean,
                       float deviation)
{
    parallel_for(queue.width, count, WEIGHT_GRANULE, normal_fill,
                 &(struct fill){.data = data, .key = key, .mean = mean, .deviation = deviation});
    return 0;
}

static uint64_t part_start(uint64_t count, uint64_t part)
{
    return count / WEIGHT_GRANULE * part / PARTIAL_SUMS * WEIGHT_GRANULE;
}

EVERY_VECTOR_WIDTH static void sum_squares(void *context, uint64_t part, uint64_t end)
{
    const struct summing s = *(struct summing *)context;
    for (; part < end; part++) {
        float sums[ACCUMULATORS] = {0}, total = 0;
        const float *stop = s.data + part_start(s.count, part + 1);
        for (const float *x = s.data + part_start(s.count, part); x < stop; x += ACCUMULATORS)
#pragma omp simd
            for (int i = 0; i < ACCUMULATORS; i++)
                sums[i] += x[i] * x[i];
        for (int i = 0; i < ACCUMULATORS; i++)
            total += sums[i];
        ((float *)s.partials)[part] = total;
    }
}

int kernel_sum_squares(struct queue queue, const float *data, uint64_t count, float *partials)
{
    parallel_for(queue.width, PARTIAL_SUMS, 1, sum_squares,
                 &(struct summing){.data = data, .count = count, .partials = partials});
    return 0;
}

static void checksum(void *context, uint64_t part, uint64_t end)
{
    const struct summing s = *(struct summing *)context;
    for (; part < end; part++) {
        uint64_t sum = 0, word = 0;
        for (uint64_t i = part_start(s.count, part); i < part_start(s.count, part + 1); i += 2) {
            memcpy(&word, s.data + i, sizeof word);
            sum += scramble(word, i / 2);
        }
        ((uint64_t *)s.partials)[part] = sum;
    }
}

int kernel_checksum(struct queue queue, const float *data, uint64_t count, uint64_t *partials)
{
    parallel_for(queue.width, PARTIAL_SUMS, 1, checksum,
                 &(struct summing){.data = data, .count = count, .partials = partials});
    return 0;
}

EVERY_VECTOR_WIDTH static void adamw(void *context, uint64_t begin, uint64_t end)
{
    const struct update u = *(struct update *)context;
    for (uint64_t first = begin; first < end; first += WEIGHT_GRANULE) {
        const bool decays = first >= u.how.first_decayed;
#pragma omp simd
        for (uint64_t i = first; i < first + WEIGHT_GRANULE; i++) {
            adamw_apply(u.how, decays, u.gradients[i], &u.weights[i], &u.means[i], &u.variances[i]);
            u.gradients[i] = 0;
        }
    }
}

int kernel_adamw(struct queue queue, struct adamw how, uint64_t count, float *weights,
                 float *gradients, float *means, float *variances, void *narrow)
{
    parallel_for(queue.width, count, WEIGHT_GRANULE, adamw,
                 &(struct update){.how = how,
                                  .weights = weights,
                                  .gradients = gradients,
                                  .means = means,
                                  .variances = variances});
    return narrow ? NO_BF16_ON_THE_CPU : 0;
}

int kernel_narrow(struct queue queue, const float *data, uint64_t count, void *narrow)
{
    (void)queue, (void)data, (void)count, (void)narrow;
    return NO_BF16_ON_THE_CPU;
}
