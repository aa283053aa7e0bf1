/* Work on all of a model's weights at once. Replicas must stay the same bit for bit, so nothing
 * here depends on the size of the device or the order that its threads run in. Counts are multiples
 * of WEIGHT_GRANULE, except kernel_normal_fill's, which is any, and kernel_narrow's, a multiple
 * of 8. */
#pragma once

#include <math.h>

#include "kernels/kernel.h"

enum { WEIGHT_GRANULE = 128, PARTIAL_SUMS = 1024 };

/* SplitMix64's finaliser. Seeds and checkpoints' checksums go through it, so it cannot change. */
ANYWHERE uint64_t scramble(uint64_t key, uint64_t index)
{
    uint64_t x = key + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

/* The sum of four uniform numbers: near enough normal, and exactly the same on every device. */
ANYWHERE float normal_at(uint64_t key, uint64_t index, float deviation)
{
    const uint64_t x = scramble(key, index);
    const int sum = (int)((x & 0xffff) + (x >> 16 & 0xffff) + (x >> 32 & 0xffff) + (x >> 48));
    return (float)(sum - 2 * 0xffff) * (deviation * (1.7320508F / 65536));
}

struct adamw {
    float gradient_scale; /* clipping */
    float beta1, beta2, epsilon;
    float step_size, variance_scale; /* the learning rate and 1, each with its bias corrected */
    float kept;                      /* the share of a weight that weight decay leaves */
    uint64_t first_decayed;          /* the index from which weights decay */
};

ANYWHERE void adamw_apply(struct adamw how, bool decays, float gradient, float *weight, float *mean,
                          float *variance)
{
    const float g = gradient * how.gradient_scale;
    const float m = how.beta1 * *mean + (1 - how.beta1) * g;
    const float v = how.beta2 * *variance + (1 - how.beta2) * g * g;
    *weight = *weight * (decays ? how.kept : 1) -
              how.step_size * m / (sqrtf(v * how.variance_scale) + how.epsilon);
    *mean = m;
    *variance = v;
}

/* data (count) */
KERNEL_API int kernel_normal_fill(struct queue queue, float *data, uint64_t count, uint64_t key,
                                  float mean, float deviation);
/* data (count), partials (PARTIAL_SUMS), which the caller adds up
 * The checksum is the sum of scramble(word, index) over the data's 64-bit words. */
KERNEL_API int kernel_sum_squares(struct queue queue, const float *data, uint64_t count,
                                  float *partials);
KERNEL_API int kernel_checksum(struct queue queue, const float *data, uint64_t count,
                               uint64_t *partials);
/* weights, gradients, means, variances and narrow (count)
 * Also zeroes the gradients, and rounds the new weights into `narrow` (bf16) unless it is NULL. */
KERNEL_API int kernel_adamw(struct queue queue, struct adamw how, uint64_t count, float *weights,
                            float *gradients, float *means, float *variances, void *narrow);
/* data and narrow (count)
 * Rounds f32 to bf16. */
KERNEL_API int kernel_narrow(struct queue queue, const float *data, uint64_t count, void *narrow);
