/* All bound by memory. Element-wise kernels give a thread one pack. Row-wise ones give a warp one
 * row, whose later passes hit the cache. Those that sum columns give a block a tile of WARP packs
 * by TILE_ROWS rows, and add its sums to the gradient atomically. */
#pragma once

#include "kernels/cuda/packs.cuh"

enum { TILE_WARPS = 8, TILE_ROWS = 64, TILE_COLUMNS = WARP * PACK };

KERNEL void embed(struct rows rows, void *out, const int32_t *tokens, const void *by_token,
                  const void *by_position)
{
    const uint64_t index = grid_thread() * PACK, row = index / rows.width;
    const uint64_t column = index - row * rows.width;
    if (row >= (uint64_t)rows.count)
        return;
    pack x = pack_load(rows.dtype, by_token, (uint64_t)tokens[row] * rows.width + column);
    const pack y = pack_load(rows.dtype, by_position, row / rows.sequences * rows.width + column);
    EACH (i)
        x.at[i] += y.at[i];
    pack_store(rows.dtype, out, index, x);
}

/* A thread for each element, so that a warp's atomic additions fall in one line. */
KERNEL void embed_backward(struct rows rows, const void *d_out, const int32_t *tokens,
                           float *d_by_token, float *d_by_position)
{
    const uint64_t position = grid_thread() / rows.width, column = grid_thread() % rows.width;
    if (position * rows.sequences >= (uint64_t)rows.count)
        return;
    float sum = 0;
    for (uint64_t row = position * rows.sequences; row < (position + 1) * rows.sequences; row++) {
        const float d = (float)dtype_load(rows.dtype, d_out, row * rows.width + column);
        atomicAdd(&d_by_token[(uint64_t)tokens[row] * rows.width + column], d);
        sum += d;
    }
    d_by_position[grid_thread()] += sum;
}

#define ROW_PACKS(c) for (int c = threadIdx.x % WARP * PACK; c < rows.width; c += WARP * PACK)

KERNEL void layer_norm(struct rows rows, void *out, float *moments, const void *in,
                       const void *gain, const void *bias)
{
    const uint64_t row = grid_thread() / WARP, start = row * rows.width;
    if (row >= (uint64_t)rows.count)
        return;
    float sum = 0, squares = 0;
    ROW_PACKS (c) {
        const pack x = pack_load(rows.dtype, in, start + c);
        EACH (i)
            sum += x.at[i];
    }
    const float mean = over_warp(sum, add()) / rows.width;
    ROW_PACKS (c) {
        const pack x = pack_load(rows.dtype, in, start + c);
        EACH (i)
            squares += (x.at[i] - mean) * (x.at[i] - mean);
    }
    const float scale = 1 / sqrtf(over_warp(squares, add()) / rows.width + NORM_EPSILON);
    ROW_PACKS (c) {
        pack x = pack_load(rows.dtype, in, start + c);
        const pack g = pack_load(rows.dtype, gain, c), b = pack_load(rows.dtype, bias, c);
        EACH (i)
            x.at[i] = (x.at[i] - mean) * scale * g.at[i] + b.at[i];
        pack_store(rows.dtype, out, start + c, x);
    }
    if (threadIdx.x % WARP == 0)
        ((float2 *)moments)[row] = make_float2(mean, scale);
}

KERNEL void layer_norm_backward_input(struct rows rows, const void *d_out, const float *moments,
                                      const void *in, const void *gain, void *d_in)
{
    const uint64_t row = grid_thread() / WARP, start = row * rows.width;
    if (row >= (uint64_t)rows.count)
        return;
    const float mean = moments[2 * row], scale = moments[2 * row + 1];
    float sum = 0, along = 0;
    ROW_PACKS (c) {
        const pack x = pack_load(rows.dtype, in, start + c), g = pack_load(rows.dtype, gain, c);
        const pack d = pack_load(rows.dtype, d_out, start + c);
        EACH (i)
            sum += d.at[i] * g.at[i];
        EACH (i)
            along += d.at[i] * g.at[i] * (x.at[i] - mean);
    }
    const float shift = over_warp(sum, add()) / rows.width;
    const float slope = over_warp(along, add()) * scale * scale / rows.width;
    ROW_PACKS (c) {
        pack total = pack_load(rows.dtype, d_in, start + c);
        const pack d = pack_load(rows.dtype, d_out, start + c);
        const pack g = pack_load(rows.dtype, gain, c), x = pack_load(rows.dtype, in, start + c);
        EACH (i)
            total.at[i] += scale * (d.at[i] * g.at[i] - shift - (x.at[i] - mean) * slope);
        pack_store(rows.dtype, d_in, start + c, total);
    }
}

/* Calls visit(row, index) for each of this thread's packs. The grid is rows by columns. */
template <class Visit> INLINED void over_tile(struct rows rows, Visit visit)
{
    const int column = blockIdx.y * TILE_COLUMNS + threadIdx.x % WARP * PACK;
#pragma unroll 4
    for (int step = 0; step < TILE_ROWS / TILE_WARPS; step++) {
        const int row = blockIdx.x * TILE_ROWS + step * TILE_WARPS + threadIdx.x / WARP;
        if (row < rows.count && column < rows.width)
            visit(row, (uint64_t)row * rows.width + column);
    }
}

/* The block has a thread for each of the tile's columns. */
INLINED void add_tile_sums(struct rows rows, const pack &own, float *sums)
{
    __shared__ __align__(16) float parts[TILE_WARPS * TILE_COLUMNS];
    pack_store(DTYPE_F32, parts, threadIdx.x * PACK, own);
    __syncthreads();
    float sum = 0;
    for (int warp = 0; warp < TILE_WARPS; warp++)
        sum += parts[warp * TILE_COLUMNS + threadIdx.x];
    const int column = blockIdx.y * TILE_COLUMNS + threadIdx.x;
    if (column < rows.width)
        atomicAdd(&sums[column], sum);
}
static_assert(TILE_WARPS * WARP == TILE_COLUMNS, "add_tile_sums needs a thread for each column");

KERNEL void layer_norm_backward_weights(struct rows rows, const void *d_out, const float *moments,
                                        const void *in, const void *d_in, float *d_gain,
                                        float *d_bias, float *d_in_sums)
{
    pack gains = {}, biases = {}, totals = {};
    over_tile(rows, [&](int row, uint64_t index) {
        const float2 moment = ((const float2 *)moments)[row];
        const pack x = pack_load(rows.dtype, in, index), d = pack_load(rows.dtype, d_out, index);
        const pack total = pack_load(rows.dtype, d_in, index);
        EACH (i)
            totals.at[i] += total.at[i];
        EACH (i)
            gains.at[i] += d.at[i] * (x.at[i] - moment.x) * moment.y;
        EACH (i)
            biases.at[i] += d.at[i];
    });
    add_tile_sums(rows, gains, d_gain);
    __syncthreads();
    add_tile_sums(rows, biases, d_bias);
    if (d_in_sums) {
        __syncthreads();
        add_tile_sums(rows, totals, d_in_sums);
    }
}

INLINED float gelu_gate(float x)
{
    return __fdividef(1, 1 + __expf(x * (-GELU_LINEAR - GELU_CUBIC * x * x)));
}

KERNEL void gelu(struct rows rows, void *out, const void *in)
{
    const uint64_t index = grid_thread() * PACK;
    if (index >= (uint64_t)rows.count * rows.width)
        return;
    pack x = pack_load(rows.dtype, in, index);
    EACH (i)
        x.at[i] *= gelu_gate(x.at[i]);
    pack_store(rows.dtype, out, index, x);
}

KERNEL void gelu_backward(struct rows rows, void *gradient, const void *in, float *d_bias)
{
    pack sums = {};
    over_tile(rows, [&](int, uint64_t index) {
        const pack inputs = pack_load(rows.dtype, in, index);
        pack d = pack_load(rows.dtype, gradient, index);
        EACH (i) {
            const float x = inputs.at[i], gate = gelu_gate(x);
            d.at[i] *= gate * (1 + (1 - gate) * x * (GELU_LINEAR + 3 * GELU_CUBIC * x * x));
            sums.at[i] += d.at[i];
        }
        pack_store(rows.dtype, gradient, index, d);
    });
    add_tile_sums(rows, sums, d_bias);
}

KERNEL void bias_backward(struct rows rows, const void *d_out, float *d_bias)
{
    pack sums = {};
    over_tile(rows, [&](int, uint64_t index) {
        const pack d = pack_load(rows.dtype, d_out, index);
        EACH (i)
            sums.at[i] += d.at[i];
    });
    add_tile_sums(rows, sums, d_bias);
}
