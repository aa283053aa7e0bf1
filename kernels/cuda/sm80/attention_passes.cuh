/* Fused causal attention, for either kind of tensor core. It is bound by them and by ex2.
 *
 * A block owns some positions of one head, 16 for each warp, and the positions that the mask pairs
 * with them stream past in tiles. The next tile travels while this one is used, so a tile costs one
 * barrier. The forward pass owns queries. The backward pass is two kernels, one that owns queries
 * and one that owns keys. Each works out the scores again, but neither needs atomics.
 *
 * A `Plan` is an attention_plan: the depth, how many positions a block owns and how many pass in
 * a tile, and `cores`, which makes the products:
 *   by_transpose(sums, a, tile)  starts sums = a tile'
 *   add_product(sums, a, tile)   starts sums += a tile
 *   finish<N>(sums)              waits for all but the newest N products; `sums` may then be read
 *   tiles_landed()               after cp_async_wait and before the barrier
 * x' is the transpose of x. Scores are in units of log 2. */
#pragma once

#include "kernels/attention.h"
#include "kernels/cuda/sm80/tiles.cuh"

template <class Cores, int Depth, int Own, int Passing> struct attention_plan {
    using cores = Cores;
    using own_tile = tile<Own, Depth>;
    using passing_tile = tile<Passing, Depth>;
    static constexpr int DEPTH = Depth, OWN = Own, PASSING = Passing;
    static constexpr int THREADS = Own / WARP_ROWS * WARP;
    static constexpr float SCALE = Depth == 64 ? 0.125F : 0.08838834765F; /* 1 / sqrt(D) */
    static constexpr float LOG2_SCALE = SCALE * 1.4426950409F;
    static_assert(ATTENTION_GRANULE % Own == 0 && Own % 64 == 0 && 64 % Passing == 0,
                  "the rows' statistics are written wherever a passing tile reads them");

    /* Shared memory: two stages of two passing tiles, the own tiles, and two stages of two
     * statistics. */
    static constexpr int shared_bytes(int own_tiles)
    {
        return 4 * passing_tile::BYTES + own_tiles * own_tile::BYTES + 4 * Passing * sizeof(float);
    }

    INLINED passing_tile passing(int stage, int which)
    {
        return {dynamic_shared() + (2 * stage + which) * passing_tile::BYTES};
    }

    INLINED own_tile own(int which)
    {
        return {dynamic_shared() + 4 * passing_tile::BYTES + which * own_tile::BYTES};
    }

    INLINED float *statistics(int stage, int which)
    {
        return (float *)own(2).start + (2 * stage + which) * Passing;
    }

    /* After this, what has been fetched may be read, and the other stage may be filled. */
    INLINED void await_tiles(void)
    {
        cp_async_commit();
        cp_async_wait<0>();
        Cores::tiles_landed();
        __syncthreads();
    }
};

/* The head that a block works on, and its first own position. */
template <class Plan> struct block_place {
    struct attention shape;
    int matrix, first;

    /* The blocks with the most work start first: the last queries, or the first keys. */
    __device__ __forceinline__ block_place(struct attention whole, bool owns_queries) : shape(whole)
    {
        const int turn = (int)(blockIdx.x / shape.matrices);
        matrix = (int)(blockIdx.x % shape.matrices);
        first = (owns_queries ? (shape.length - 1) / Plan::OWN - turn : turn) * Plan::OWN;
    }

    /* Its (T, D) in (T, B, H, D). */
    template <class Element> __device__ __forceinline__ strided<Element> in(Element *all) const
    {
        return {all + (int64_t)matrix * Plan::DEPTH, (int64_t)shape.matrices * Plan::DEPTH,
                shape.length, Plan::DEPTH};
    }

    /* Its (T, D) in (T, B, H, 3, D). */
    template <class Element>
    __device__ __forceinline__ strided<Element> in(Element *qkv, enum qkv_part part) const
    {
        return {qkv + ((int64_t)matrix * QKV_PARTS + part) * Plan::DEPTH,
                (int64_t)shape.matrices * QKV_PARTS * Plan::DEPTH, shape.length, Plan::DEPTH};
    }

    /* Its (Ta) in (B H, Ta). */
    __device__ __forceinline__ uint64_t statistics(void) const
    {
        return matrix * attention_lead(shape.length);
    }
};

/* The four lanes that share a row call it, and get the result. */
template <class Combine> INLINED float over_row(float value, Combine combine)
{
    value = combine(value, __shfl_xor_sync(0xffffffff, value, 1));
    return combine(value, __shfl_xor_sync(0xffffffff, value, 2));
}

/* Hides the scores of keys that come after their query. `ahead` is the position of the warp's first
 * row minus that of the first column. */
template <bool RowsAreQueries, int Count> INLINED void mask(float (&scores)[Count], int ahead)
{
    if (RowsAreQueries ? ahead >= 2 * Count : ahead <= -WARP_ROWS)
        return;
    const int own_ahead = ahead + sum_row(0) - sum_column(0);
    UNROLLED (i, Count) {
        const int behind = i / 4 * 8 + i % 2 - i / 2 % 2 * 8; /* of sum i, against sum 0 */
        if (RowsAreQueries ? own_ahead < behind : own_ahead > behind)
            scores[i] = -INFINITY;
    }
}

template <class Plan>
INLINED void fetch_keys_and_values(block_place<Plan> place, const uint16_t *qkv, int stage, int key)
{
    Plan::passing(stage, 0).template fetch<Plan::THREADS>(place.in(qkv, KEYS), key, 0);
    Plan::passing(stage, 1).template fetch<Plan::THREADS>(place.in(qkv, VALUES), key, 0);
}

/* The softmax of a thread's two rows, a tile at a time. */
struct running_softmax {
    float most[2] = {-INFINITY, -INFINITY};
    float sum[2] = {0, 0}; /* this thread's part of the sum of 2^(score - most) */

    /* Turns scores into weights, and scales `attended` down if the row has a new largest score. */
    template <int Scores, int Sums>
    __device__ __forceinline__ void take_in(float (&scores)[Scores], float scale,
                                            float (&attended)[Sums])
    {
        float largest[2] = {scores[0], scores[2]}, shrink[2];
        UNROLLED (i, Scores)
            largest[i / 2 % 2] = fmaxf(largest[i / 2 % 2], scores[i]);
        UNROLLED (r, 2) {
            const float before = most[r];
            most[r] = fmaxf(before, over_row(largest[r], larger()) * scale);
            shrink[r] = ex2(before - most[r]);
            sum[r] *= shrink[r];
        }
        UNROLLED (i, Scores) {
            scores[i] = ex2(scores[i] * scale - most[i / 2 % 2]);
            sum[i / 2 % 2] += scores[i];
        }
        UNROLLED (i, Sums)
            attended[i] *= shrink[i / 2 % 2];
    }
};

template <class Plan>
INLINED void attend(struct attention shape, uint16_t *out, float *log_sums, const uint16_t *qkv)
{
    using cores = typename Plan::cores;
    const block_place<Plan> place(shape, true);
    const int row = own_warp() * WARP_ROWS, end = min(place.first + Plan::OWN, shape.length);
    Plan::own(0).template fetch<Plan::THREADS>(place.in(qkv, QUERIES), place.first, 0);
    fetch_keys_and_values(place, qkv, 0, 0);
    Plan::await_tiles();
    fragments<Plan::DEPTH> queries;
    queries.load(Plan::own(0), row);

    running_softmax softmax;
    float attended[Plan::DEPTH / 2] = {};
#pragma unroll 1
    for (int key = 0, stage = 0;; key += Plan::PASSING, stage ^= 1) {
        float scores[Plan::PASSING / 2];
        fragments<Plan::PASSING> weights;
        const bool last = key + Plan::PASSING >= end;
        cores::by_transpose(scores, queries, Plan::passing(stage, 0));
        if (!last)
            fetch_keys_and_values(place, qkv, stage ^ 1, key + Plan::PASSING);
        cores::template finish<0>(scores);
        mask<true>(scores, place.first + row - key);
        softmax.take_in(scores, Plan::LOG2_SCALE, attended);
        weights.round(scores);
        cores::add_product(attended, weights, Plan::passing(stage, 1));
        cores::template finish<0>(attended);
        if (last)
            break;
        Plan::await_tiles();
    }

    float share[2];
    UNROLLED (r, 2) {
        const float sum = over_row(softmax.sum[r], add());
        share[r] = __fdividef(1, sum);
        if (own_lane() % 4 == 0)
            log_sums[place.statistics() + place.first + row + sum_row(2 * r)] =
                softmax.most[r] + __log2f(sum);
    }
    UNROLLED (i, Plan::DEPTH / 2)
        attended[i] *= share[i / 2 % 2];
    Plan::own(0).store(attended, row, place.in(out), place.first + row, 0);
}

/* The four lanes that share a row get its product in a and b, or 0 beyond their end. */
template <int Depth>
INLINED float row_product(strided<const uint16_t> a, strided<const uint16_t> b, int row)
{
    float sum = 0;
    if (row < a.rows) {
        UNROLLED (turn, Depth / (4 * PACK)) {
            const uint64_t index = row * a.lead + (turn * 4 + own_lane() % 4) * PACK;
            const pack x = pack_load(DTYPE_BF16, a.data, index);
            const pack y = pack_load(DTYPE_BF16, b.data, index);
            EACH (i)
                sum += x.at[i] * y.at[i];
        }
    }
    return over_row(sum, add());
}

/* With weights p and d_p = d_out v', the scores' gradient is d_s = p (d_p - mean), where a row's
 * mean is that of d_p under p, which equals d_out . out. This gives d_q = d_s k, and the means. */
template <class Plan>
INLINED void attend_backward_queries(struct attention shape, uint16_t *d_qkv, float *means,
                                     const uint16_t *d_out, const uint16_t *out,
                                     const float *log_sums, const uint16_t *qkv)
{
    using cores = typename Plan::cores;
    const block_place<Plan> place(shape, true);
    const int row = own_warp() * WARP_ROWS, end = min(place.first + Plan::OWN, shape.length);
    Plan::own(0).template fetch<Plan::THREADS>(place.in(qkv, QUERIES), place.first, 0);
    Plan::own(1).template fetch<Plan::THREADS>(place.in(d_out), place.first, 0);
    fetch_keys_and_values(place, qkv, 0, 0);
    float log_sum[2], mean[2];
    UNROLLED (r, 2) {
        const int position = place.first + row + sum_row(2 * r);
        log_sum[r] = position < shape.length ? log_sums[place.statistics() + position] : 0;
        mean[r] = row_product<Plan::DEPTH>(place.in(d_out), place.in(out), position);
    }
    UNROLLED (r, 2)
        if (own_lane() % 4 == 0)
            means[place.statistics() + place.first + row + sum_row(2 * r)] = mean[r];
    Plan::await_tiles();
    fragments<Plan::DEPTH> queries, d_attended;
    queries.load(Plan::own(0), row);
    d_attended.load(Plan::own(1), row);

    float d_queries[Plan::DEPTH / 2] = {};
#pragma unroll 1
    for (int key = 0, stage = 0;; key += Plan::PASSING, stage ^= 1) {
        float weights[Plan::PASSING / 2], d_weights[Plan::PASSING / 2];
        fragments<Plan::PASSING> d_scores;
        const bool last = key + Plan::PASSING >= end;
        cores::by_transpose(weights, queries, Plan::passing(stage, 0));
        cores::by_transpose(d_weights, d_attended, Plan::passing(stage, 1));
        if (!last)
            fetch_keys_and_values(place, qkv, stage ^ 1, key + Plan::PASSING);
        cores::template finish<1>(weights);
        float p[Plan::PASSING / 2];
        UNROLLED (i, Plan::PASSING / 2)
            p[i] = weights[i] * Plan::LOG2_SCALE - log_sum[i / 2 % 2];
        mask<true>(p, place.first + row - key);
        UNROLLED (i, Plan::PASSING / 2)
            p[i] = ex2(p[i]);
        cores::template finish<0>(d_weights);
        UNROLLED (i, Plan::PASSING / 2)
            p[i] *= d_weights[i] - mean[i / 2 % 2];
        d_scores.round(p);
        cores::add_product(d_queries, d_scores, Plan::passing(stage, 0));
        cores::template finish<0>(d_queries);
        if (last)
            break;
        Plan::await_tiles();
    }
    UNROLLED (i, Plan::DEPTH / 2)
        d_queries[i] *= Plan::SCALE;
    Plan::own(0).store(d_queries, row, place.in(d_qkv, QUERIES), place.first + row, 0);
}

template <class Plan>
INLINED void fetch_queries(block_place<Plan> place, const uint16_t *qkv, const uint16_t *d_out,
                           const float *log_sums, const float *means, int stage, int query)
{
    constexpr int CHUNKS = Plan::PASSING / 4; /* of each statistic */
    Plan::passing(stage, 0).template fetch<Plan::THREADS>(place.in(qkv, QUERIES), query, 0);
    Plan::passing(stage, 1).template fetch<Plan::THREADS>(place.in(d_out), query, 0);
    if (threadIdx.x < 2 * CHUNKS) {
        const float *from = threadIdx.x < CHUNKS ? log_sums : means;
        cp_async(shared_address(Plan::statistics(stage, 0)) + threadIdx.x * CHUNK_BYTES,
                 from + place.statistics() + query + threadIdx.x % CHUNKS * 4, true);
    }
}

/* d_v = p' d_out and d_k = d_s' q. Here a row is a key and a column a query. Queries beyond T are
 * zeros and have a mean of zero, so they add nothing. */
template <class Plan>
INLINED void attend_backward_keys(struct attention shape, uint16_t *d_qkv, const float *means,
                                  const uint16_t *d_out, const float *log_sums, const uint16_t *qkv)
{
    using cores = typename Plan::cores;
    /* At the greater depth, the sums leave no room to keep keys and values in registers. */
    constexpr bool KEEPS = Plan::DEPTH == 64;
    const block_place<Plan> place(shape, false);
    const int row = own_warp() * WARP_ROWS;
    Plan::own(0).template fetch<Plan::THREADS>(place.in(qkv, KEYS), place.first, 0);
    Plan::own(1).template fetch<Plan::THREADS>(place.in(qkv, VALUES), place.first, 0);
    fetch_queries(place, qkv, d_out, log_sums, means, 0, place.first);
    Plan::await_tiles();
    fragments<Plan::DEPTH> keys, values;
    if (KEEPS) {
        keys.load(Plan::own(0), row);
        values.load(Plan::own(1), row);
    }

    float d_keys[Plan::DEPTH / 2] = {}, d_values[Plan::DEPTH / 2] = {};
#pragma unroll 1
    for (int query = place.first, stage = 0;; query += Plan::PASSING, stage ^= 1) {
        float scores[Plan::PASSING / 2], d_weights[Plan::PASSING / 2], p[Plan::PASSING / 2];
        fragments<Plan::PASSING> weights, d_scores;
        const bool last = query + Plan::PASSING >= shape.length;
        if (!KEEPS)
            keys.load(Plan::own(0), row);
        cores::by_transpose(scores, keys, Plan::passing(stage, 0));
        if (!KEEPS) {
            cores::template finish<0>(scores);
            values.load(Plan::own(1), row);
        }
        cores::by_transpose(d_weights, values, Plan::passing(stage, 1));
        if (!last)
            fetch_queries(place, qkv, d_out, log_sums, means, stage ^ 1, query + Plan::PASSING);
        cores::template finish<1>(scores);
        UNROLLED (pair, Plan::PASSING / 4) {
            const int i = 2 * pair;
            const float2 log_sum = *(const float2 *)(Plan::statistics(stage, 0) + sum_column(i));
            p[i] = scores[i] * Plan::LOG2_SCALE - log_sum.x;
            p[i + 1] = scores[i + 1] * Plan::LOG2_SCALE - log_sum.y;
        }
        mask<false>(p, place.first + row - query);
        UNROLLED (i, Plan::PASSING / 2)
            p[i] = ex2(p[i]);
        weights.round(p);
        cores::add_product(d_values, weights, Plan::passing(stage, 1));
        cores::template finish<1>(d_weights);
        UNROLLED (pair, Plan::PASSING / 4) {
            const int i = 2 * pair;
            const float2 mean = *(const float2 *)(Plan::statistics(stage, 1) + sum_column(i));
            p[i] *= d_weights[i] - mean.x;
            p[i + 1] *= d_weights[i + 1] - mean.y;
        }
        d_scores.round(p);
        cores::add_product(d_keys, d_scores, Plan::passing(stage, 0));
        cores::template finish<0>(d_keys);
        cores::template finish<0>(d_values);
        if (last)
            break;
        Plan::await_tiles();
    }
    UNROLLED (i, Plan::DEPTH / 2)
        d_keys[i] *= Plan::SCALE;
    Plan::own(0).store(d_keys, row, place.in(d_qkv, KEYS), place.first + row, 0);
    Plan::own(1).store(d_values, row, place.in(d_qkv, VALUES), place.first + row, 0);
}

/* The three kernels of one depth on one kind of core. Each has a plan, and a number of blocks that
 * should fit an SM. */
#define ATTENTION_KERNELS(suffix, Forward, forward_blocks, Queries, queries_blocks, Keys,          \
                          keys_blocks)                                                             \
    KERNEL void __launch_bounds__(Forward::THREADS, forward_blocks) attention_##suffix(            \
        struct attention shape, uint16_t *out, float *log_sums, const uint16_t *qkv)               \
    {                                                                                              \
        attend<Forward>(shape, out, log_sums, qkv);                                                \
    }                                                                                              \
    KERNEL void __launch_bounds__(Queries::THREADS, queries_blocks) attention_d_queries_##suffix(  \
        struct attention shape, uint16_t *d_qkv, float *means, const uint16_t *d_out,              \
        const uint16_t *out, const float *log_sums, const uint16_t *qkv)                           \
    {                                                                                              \
        attend_backward_queries<Queries>(shape, d_qkv, means, d_out, out, log_sums, qkv);          \
    }                                                                                              \
    KERNEL void __launch_bounds__(Keys::THREADS, keys_blocks) attention_d_keys_##suffix(           \
        struct attention shape, uint16_t *d_qkv, const float *means, const uint16_t *d_out,        \
        const float *log_sums, const uint16_t *qkv)                                                \
    {                                                                                              \
        attend_backward_keys<Keys>(shape, d_qkv, means, d_out, log_sums, qkv);                     \
    }                                                                                              \
    struct suffix##_kernels {                                                                      \
        using forward_plan = Forward;                                                              \
        using queries_plan = Queries;                                                              \
        using keys_plan = Keys;                                                                    \
        static constexpr auto forward = attention_##suffix;                                        \
        static constexpr auto queries = attention_d_queries_##suffix;                              \
        static constexpr auto keys = attention_d_keys_##suffix;                                    \
    };
