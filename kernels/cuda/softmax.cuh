/* Bound by memory. A row of scores goes to a warp and a row of logits to a block. The first pass
 * finds the largest element and the sum together; the second reads the row from the cache. */
#pragma once

#include <float.h>

#include "kernels/cuda/packs.cuh"

enum { LOSS_THREADS_MAX = 1024 };

/* The sum of e^(x - most) over what a thread has seen. */
struct exponentials {
    float most, sum;
};

/* `scale` times the pack at column c, with minus infinity from column `count` on. */
INLINED pack load_masked(enum dtype dtype, const void *data, uint64_t start, int c, int count,
                         float scale)
{
    pack x = {};
    if (c < count)
        x = pack_load(dtype, data, start + c);
    EACH (i)
        x.at[i] = c + i < count ? x.at[i] * scale : -INFINITY;
    return x;
}

INLINED void take_in(exponentials &seen, const pack &x)
{
    float most = seen.most;
    EACH (i)
        most = fmaxf(most, x.at[i]);
    seen = {most, seen.sum * __expf(seen.most - most)};
    EACH (i)
        seen.sum += __expf(x.at[i] - most);
}

KERNEL void causal_softmax(struct scores scores, void *data)
{
    const uint64_t row = grid_thread() / WARP, start = row * scores.lead;
    if (row >= (uint64_t)scores.matrices * scores.length)
        return;
    const int t = (int)(row % scores.length), first = threadIdx.x % WARP * PACK;
    exponentials own = {-FLT_MAX, 0};
    for (int c = first; c <= t; c += WARP * PACK)
        take_in(own, load_masked(scores.dtype, data, start, c, t + 1, scores.scale));
    const float most = over_warp(own.most, larger());
    const float factor = 1 / over_warp(own.sum * __expf(own.most - most), add());
    for (int c = first, end = scores_row_end(scores, t); c < end; c += WARP * PACK) {
        pack x = load_masked(scores.dtype, data, start, c, t + 1, scores.scale);
        EACH (i)
            x.at[i] = __expf(x.at[i] - most) * factor;
        pack_store(scores.dtype, data, start + c, x);
    }
}

KERNEL void causal_softmax_backward(struct scores scores, void *gradient, const void *probabilities)
{
    const uint64_t row = grid_thread() / WARP;
    if (row >= (uint64_t)scores.matrices * scores.length)
        return;
    const uint64_t start = row * scores.lead + threadIdx.x % WARP * PACK;
    const int t = (int)(row % scores.length), skipped = threadIdx.x % WARP * PACK;
    float sum = 0;
    for (int c = 0; skipped + c <= t; c += WARP * PACK) {
        const pack p = pack_load(scores.dtype, probabilities, start + c);
        const pack d = pack_load(scores.dtype, gradient, start + c);
        EACH (i)
            sum += skipped + c + i <= t ? p.at[i] * d.at[i] : 0;
    }
    const float mean = over_warp(sum, add());
    for (int c = 0, end = scores_row_end(scores, t); skipped + c < end; c += WARP * PACK) {
        pack d = {};
        if (skipped + c <= t) {
            const pack p = pack_load(scores.dtype, probabilities, start + c);
            d = pack_load(scores.dtype, gradient, start + c);
            EACH (i)
                d.at[i] = skipped + c + i <= t ? p.at[i] * (d.at[i] - mean) * scores.scale : 0;
        }
        pack_store(scores.dtype, gradient, start + c, d);
    }
}

KERNEL void __launch_bounds__(LOSS_THREADS_MAX)
    cross_entropy(struct rows rows, int classes, void *logits, const int32_t *targets, float scale,
                  float *losses)
{
    __shared__ float maxima[WARPS_MAX], sums[WARPS_MAX];
    const uint64_t start = (uint64_t)blockIdx.x * rows.width;
    const int target = targets[blockIdx.x], stride = blockDim.x * PACK;
    exponentials own = {-FLT_MAX, 0};
    for (int c = threadIdx.x * PACK; c < classes; c += stride)
        take_in(own, load_masked(rows.dtype, logits, start, c, classes, 1));
    const float most = over_block(own.most, larger(), maxima);
    const float sum = over_block(own.sum * __expf(own.most - most), add(), sums);
    const float factor = scale / sum;
    for (int c = threadIdx.x * PACK; c < rows.width; c += stride) {
        pack x = load_masked(rows.dtype, logits, start, c, classes, 1);
        EACH (i) {
            if (c + i == target)
                losses[blockIdx.x] = logf(sum) + (most - x.at[i]);
            x.at[i] = __expf(x.at[i] - most) * factor - (c + i == target ? scale : 0);
        }
        pack_store(rows.dtype, logits, start + c, x);
    }
}
