/* Kernels for the tensor cores that are right or wrong on request. Each product is
 * c (ROWS, COLUMNS) = a (ROWS, DEPTH) b (DEPTH, COLUMNS) in bf16, and `bt` is b transposed. */
#pragma once

#include "kernels/cuda/sm90a/ptx.cuh"

// clang-format off
#define BUGS(X) \
    X(none) \
    X(same_half) X(no_syncwarp) X(syncwarp_for_two_warps) X(named_barrier_of_others) \
    X(named_barrier_too_large) X(plain_add_among_atomics) X(dynamic_unwritten) \
    X(dynamic_overrun) X(dynamic_underrun) X(listed_for_older_gpus) \
    X(no_cp_async_wait) X(cp_async_wait_too_lax) X(no_cp_async_commit) X(no_barrier_after_copy) \
    X(no_barrier_before_refill) X(no_zero_fill) X(ldmatrix_conflict) X(ldmatrix_misaligned) \
    X(lane_skips_mma) X(tiles_overrun) \
    X(no_wait_before_wgmma) X(no_proxy_fence) X(fence_before_wait) X(fence_after_barrier) \
    X(no_barrier_before_wgmma) X(no_wgmma_fence) X(no_wgmma_commit) X(sums_read_in_flight) \
    X(refill_in_flight) X(no_barrier_after_wgmma) X(warp_skips_wgmma) X(descriptor_by_warp) \
    X(no_barrier_after_init) X(block_barrier_after_init) X(consumer_parity) X(producer_parity) \
    X(too_few_bytes) X(too_many_bytes) X(too_few_arrivals) X(no_wait_for_load) X(early_release) \
    X(release_ignores_peer) X(unswizzled_descriptor) X(too_many_registers) X(stmatrix_conflict) \
    X(no_fence_before_store) X(no_barrier_before_store) X(no_wait_before_reuse) \
    X(no_barrier_before_reuse) X(no_wait_before_exit) X(no_cluster_sync_before_exit) \
    X(store_on_mbarrier) \
    X(older_group_not_waited_for) X(shapes_share_sums) X(descriptor_base_offset) \
    X(warp_returns_before_wgmma) X(return_in_flight) X(store_after_others_wgmma) \
    X(store_after_others_ldmatrix) X(load_after_others_wait) X(named_barrier_sizes_differ) \
    X(source_misaligned) X(box_misaligned) X(column_misaligned) X(store_before_tensor) \
    X(map_not_encoded) X(parity_is_a_count) X(extra_arrival) X(block_outside_cluster) \
    X(exit_during_load) X(exit_unaware_of_arrival) \
    X(no_attribute) X(attribute_on_other_gpu) X(attribute_too_large) X(odd_grid) \
    X(map_stride) X(map_address) X(map_box_too_tall) X(map_box_wider_than_swizzle) \
    X(map_too_large) X(map_of_freed_memory)
// clang-format on
#define AS_ENUMERATOR(name) name,
enum bug { BUGS(AS_ENUMERATOR) };

/* No side is a whole number of tiles. A tile's rows have 64 elements, which is one swizzle. */
enum { ROWS = 200, COLUMNS = 248, DEPTH = 296, SIDE = 64, STEPS = (DEPTH + SIDE - 1) / SIDE };
enum { ROW_BYTES = 2 * SIDE, TILE_BYTES = SIDE * ROW_BYTES, WARPGROUP = 128 };

enum { EXCHANGE_THREADS = 128, EXCHANGE_BYTES = 4 * EXCHANGE_THREADS };
enum { WARP_PRODUCT_BYTES = 4 * TILE_BYTES, GROUP_PRODUCT_BYTES = TILE_BYTES };
enum { STAGES = 2, STAGE_BYTES = 6 * TILE_BYTES, CLUSTER_PRODUCT_BYTES = 14 * TILE_BYTES };

/* Where the instructions do not exist, a kernel is empty. */
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
#define HAS_SM80
#endif
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define HAS_SM90A
#endif

/* Neighbours store the halves of one word, which is no race. Then each thread reads what its
 * neighbour wrote, and what the other warp of its pair did. */
template <class T> INLINED int trade_in_template(enum bug bug)
{
    __shared__ T halves[EXCHANGE_THREADS];
    const int t = threadIdx.x;
    halves[bug == same_half ? t / 2 : t] = (T)t;
    if (bug != no_syncwarp)
        __syncwarp();
    const int neighbour = halves[t ^ 1];
    if (bug == syncwarp_for_two_warps)
        __syncwarp();
    else if (bug == named_barrier_of_others)
        bar_sync(1 + t / WARP % 2, 2 * WARP);
    else
        bar_sync(1 + t / (2 * WARP), bug == named_barrier_too_large ? 3 * WARP : 2 * WARP);
    return neighbour + halves[t ^ WARP];
}

/* out[t] = (t ^ 1) + (t ^ 32) + EXCHANGE_THREADS + the last thread of the mirrored warp. */
KERNEL void exchange(int *out, enum bug bug)
{
    __shared__ int count;
    int *numbers = (int *)dynamic_shared();
    const int t = threadIdx.x;
    const int traded = trade_in_template<uint16_t>(bug);
#ifdef HAS_SM80
    if (bug == listed_for_older_gpus)
        cp_async_wait<0>();
#endif
    if (t == 0)
        count = 0;
    if (bug != dynamic_unwritten || t != 7)
        numbers[t + (bug == dynamic_overrun) - (bug == dynamic_underrun)] = t;
    __syncthreads();
    if (bug == plain_add_among_atomics && t == 7)
        count++;
    else
        atomicAdd(&count, 1);
    __syncthreads();
    out[t] = traded + count + __shfl_sync(~0U, numbers[EXCHANGE_THREADS - 1 - t], 0);
}

/* The address of a row's 16-byte chunk in a tile. */
INLINED uint32_t in_tile(uint32_t tile, int row, int chunk, bool swizzled = true)
{
    return tile + row * ROW_BYTES + (swizzled ? chunk ^ row % 8 : chunk) * 16;
}

INLINED uint64_t describe_tile(uint32_t start, bool swizzled = true)
{
    return start / 16 | UINT64_C(1) << 16 | UINT64_C(1024 / 16) << 32 | (uint64_t)swizzled << 62;
}

/* Stores a warp's sums (16, SIDE) at that row and column of c. */
INLINED void store_sums(uint16_t *c, int row, int column, const float (&sums)[SIDE / 2])
{
    const int lane = threadIdx.x % WARP;
#pragma unroll
    for (int i = 0; i < SIDE / 2; i += 2) {
        const int y = row + lane / 4 + i % 4 * 4, x = column + i / 4 * 8 + lane % 4 * 2;
        if (y < ROWS && x < COLUMNS)
            *(uint32_t *)&c[y * COLUMNS + x] = narrow_pair(sums[i], sums[i + 1]);
    }
}

#ifdef HAS_SM80
/* Starts to copy the tile at that row and column of a matrix (rows, columns). */
INLINED void copy_tile(uint32_t tile, const uint16_t *matrix, int rows, int columns, int row,
                       int column, enum bug bug)
{
    for (int i = threadIdx.x; i < SIDE * 8; i += blockDim.x) {
        const int y = row + i / 8, x = column + i % 8 * 8;
        const bool present = (y < rows && x < columns) || bug == no_zero_fill;
        cp_async(in_tile(tile, i / 8, i % 8, bug != ldmatrix_conflict),
                 present ? &matrix[y * columns + x] : matrix, present);
    }
}

INLINED void copy_stage(uint32_t tiles, const uint16_t *a, const uint16_t *b, int step,
                        enum bug bug)
{
    const uint32_t stage = tiles + step % 2 * 2 * TILE_BYTES;
    if (step < STEPS) {
        copy_tile(stage, a, ROWS, DEPTH, blockIdx.y * SIDE, step * SIDE, bug);
        copy_tile(stage + TILE_BYTES, b, DEPTH, COLUMNS, step * SIDE, blockIdx.x * SIDE, bug);
    }
    if (bug != no_cp_async_commit)
        cp_async_commit();
}
#endif

/* Four warps make a tile of c on mma_sync, from two stages that cp_async fills. */
KERNEL void warp_product(uint16_t *c, const uint16_t *a, const uint16_t *b, enum bug bug)
{
#ifdef HAS_SM80
    const uint32_t tiles = shared_address(dynamic_shared());
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const bool swizzled = bug != ldmatrix_conflict;
    float sums[SIDE / 2] = {};
    copy_stage(tiles, a, b, 0, bug);
    for (int step = 0; step < STEPS; step++) {
        const uint32_t stage = tiles + step % 2 * 2 * TILE_BYTES + (bug == ldmatrix_misaligned) * 8;
        copy_stage(tiles, a, b, step + 1, bug);
        if (bug == cp_async_wait_too_lax)
            cp_async_wait<2>();
        else if (bug != no_cp_async_wait)
            cp_async_wait<1>();
        if (bug != no_barrier_after_copy)
            __syncthreads();
        for (int k = 0; k < SIDE / 16; k++) {
            uint32_t left[4], right[4];
            ldmatrix(left, in_tile(stage, 16 * warp + lane % 16, 2 * k + lane / 16, swizzled));
#pragma unroll
            for (int n = 0; n < SIDE / 16; n++) {
                ldmatrix_trans(right, in_tile(stage + TILE_BYTES, 16 * k + lane % 16,
                                              2 * n + lane / 16, swizzled));
                mma_sync(&sums[8 * n], left, right[0], right[1]);
                if (bug != lane_skips_mma || lane != 7)
                    mma_sync(&sums[8 * n + 4], left, right[2], right[3]);
            }
        }
        if (bug != no_barrier_before_refill)
            __syncthreads();
    }
    store_sums(c, blockIdx.y * SIDE + 16 * warp, blockIdx.x * SIDE, sums);
#endif
}

/* A warp's registers for a (16, 16) at that row and column. */
INLINED void load_fragment(uint32_t (&to)[4], const uint16_t *a, int row, int column)
{
    const int lane = threadIdx.x % WARP;
#pragma unroll
    for (int r = 0; r < 4; r++) {
        const int y = row + lane / 4 + r % 2 * 8, x = column + lane % 4 * 2 + r / 2 * 8;
        to[r] = y < ROWS && x < DEPTH ? *(const uint32_t *)&a[y * DEPTH + x] : 0;
    }
}

/* Two warpgroups each make a tile of c on wgmma, from a in registers and one tile of b that
 * cp_async fills. */
KERNEL void group_product(uint16_t *c, const uint16_t *a, const uint16_t *b, enum bug bug)
{
#ifdef HAS_SM90A
    const uint32_t tile = shared_address(dynamic_shared());
    const int warp = threadIdx.x / WARP, row = blockIdx.y * 2 * SIDE + 16 * warp;
    float sums[SIDE / 2] = {};
    for (int step = 0; step < STEPS; step++) {
        uint32_t left[SIDE / 16][4];
        copy_tile(tile, b, DEPTH, COLUMNS, step * SIDE, blockIdx.x * SIDE, bug);
        cp_async_commit();
#pragma unroll
        for (int k = 0; k < SIDE / 16; k++)
            load_fragment(left[k], a, row, step * SIDE + 16 * k);
        if (bug == fence_before_wait)
            fence_proxy_async();
        if (bug != no_wait_before_wgmma)
            cp_async_wait<0>();
        if (bug != no_proxy_fence && bug != fence_before_wait && bug != fence_after_barrier)
            fence_proxy_async();
        if (bug != no_barrier_before_wgmma)
            __syncthreads();
        if (bug == fence_after_barrier)
            fence_proxy_async();
        wgmma_pin(sums);
        if (bug != no_wgmma_fence)
            wgmma_fence();
#pragma unroll
        for (int k = 0; k < SIDE / 16; k++) {
            const int offset = 16 * k * ROW_BYTES + (bug == descriptor_by_warp ? 16 * warp : 0);
            if (bug != warp_skips_wgmma || warp != 1)
                wgmma<true>(sums, left[k], describe_tile(tile + offset), true);
        }
        if (bug != no_wgmma_commit)
            wgmma_commit();
        if (bug == refill_in_flight || (bug == sums_read_in_flight && step == STEPS - 1))
            wgmma_wait<1>();
        else
            wgmma_wait<0>();
        wgmma_pin(sums);
        if (bug != no_barrier_after_wgmma)
            __syncthreads();
    }
    store_sums(c, row, blockIdx.x * SIDE, sums);
#endif
}

#ifdef HAS_SM90A
/* Shared addresses. A stage has two tiles of a and four of bt, and an mbarrier of each kind. */
struct pipeline {
    uint32_t stages, full, empty;
};

/* Each block loads its own rows of a, and half of bt for both. */
INLINED void produce(pipeline p, const CUtensorMap *a, const CUtensorMap *bt, enum bug bug)
{
    const int rank = blockIdx.x % 2;
    const int bytes =
        STAGE_BYTES + 2 * TILE_BYTES * ((bug == too_many_bytes) - (bug == too_few_bytes));
    for (int step = 0; step < STEPS; step++) {
        const int s = step % STAGES;
        const uint32_t stage = p.stages + s * STAGE_BYTES, full = p.full + 8 * s;
        mbarrier_wait(p.empty + 8 * s, (step / STAGES + (bug != producer_parity)) % 2);
        mbarrier_arrive_expect_tx(full, bytes);
        tma_load(stage, a, step * SIDE, rank * 2 * SIDE, full);
        tma_load_multicast(stage + (2 + 2 * rank) * TILE_BYTES, bt, step * SIDE, rank * 2 * SIDE,
                           full, 3);
    }
}

INLINED void release(pipeline p, int step, enum bug bug)
{
    const int t = threadIdx.x % WARPGROUP;
    if (t < 2)
        mbarrier_arrive_in(p.empty + 8 * (step % STAGES),
                           bug == release_ignores_peer ? blockIdx.x % 2 : t);
}

/* A stage is released while the next one's products are in flight. */
INLINED void consume(float (&sums)[128], pipeline p, int group, enum bug bug)
{
    for (int step = 0; step < STEPS; step++) {
        const uint32_t stage = p.stages + step % STAGES * STAGE_BYTES;
        if (bug != no_wait_for_load)
            mbarrier_wait(p.full + 8 * (step % STAGES),
                          bug == consumer_parity ? 0 : step / STAGES % 2);
        wgmma_pin(sums);
        wgmma_fence();
#pragma unroll
        for (int k = 0; k < SIDE / 16; k++)
            wgmma<false>(
                sums,
                describe_tile(stage + group * TILE_BYTES + 32 * k, bug != unswizzled_descriptor),
                describe_tile(stage + 2 * TILE_BYTES + 32 * k), step > 0 || k > 0);
        wgmma_commit();
        if (bug == early_release)
            wgmma_wait<2>();
        else
            wgmma_wait<1>();
        if (step > 0)
            release(p, step - 1, bug);
    }
    wgmma_wait<0>();
    wgmma_pin(sums);
}

/* The sums leave through one tile, 64 columns at a time. */
INLINED void store_by_tma(const CUtensorMap *c, int row, const float (&sums)[128], uint32_t tile,
                          int group, enum bug bug)
{
    const int t = threadIdx.x % WARPGROUP, lane = t % WARP;
#pragma unroll
    for (int part = 0; part < 4; part++) {
        if (t == 0 && bug != no_wait_before_reuse)
            tma_store_wait_read<0>();
        if (bug != no_barrier_before_reuse)
            bar_sync(1 + group, WARPGROUP);
#pragma unroll
        for (int n = 0; n < SIDE / 16; n++) {
            const float *s = &sums[32 * part + 8 * n];
            const uint32_t pairs[] = {narrow_pair(s[0], s[1]), narrow_pair(s[2], s[3]),
                                      narrow_pair(s[4], s[5]), narrow_pair(s[6], s[7])};
            stmatrix(in_tile(tile, t / WARP * 16 + lane % 16, 2 * n + lane / 16,
                             bug != stmatrix_conflict),
                     pairs);
        }
        if (bug != no_fence_before_store)
            fence_proxy_async();
        if (bug != no_barrier_before_store)
            bar_sync(1 + group, WARPGROUP);
        if (t == 0) {
            tma_store(c, part * SIDE, row, tile);
            tma_store_commit();
        }
    }
    if (t == 0 && bug != no_wait_before_exit)
        tma_store_wait_read<0>();
}
#define IN_PAIRS __cluster_dims__(2, 1, 1)
#else
#define IN_PAIRS
#endif

/* A cluster of two blocks makes all of c. In each, one warpgroup loads by TMA and two multiply. */
KERNEL void IN_PAIRS __launch_bounds__(3 * WARPGROUP, 1)
    cluster_product(const __grid_constant__ CUtensorMap c, const __grid_constant__ CUtensorMap a,
                    const __grid_constant__ CUtensorMap bt, enum bug bug)
{
#ifdef HAS_SM90A
    __shared__ uint64_t full[STAGES], empty[STAGES];
    __shared__ int first_row; /* differs between the blocks, so they must not share it */
    const pipeline p = {shared_address(dynamic_shared()), shared_address(full),
                        shared_address(empty)};
    if (threadIdx.x == 0) {
        first_row = blockIdx.x % 2 * 2 * SIDE;
        for (int s = 0; s < STAGES; s++) {
            mbarrier_init(p.full + 8 * s, 1);
            mbarrier_init(p.empty + 8 * s, bug == too_few_arrivals ? 2 : 4);
        }
        fence_mbarrier_init();
        if (bug == store_on_mbarrier)
            full[0] = 0;
    }
    if (bug == block_barrier_after_init)
        __syncthreads();
    else if (bug != no_barrier_after_init)
        cluster_sync();
    if (threadIdx.x >= 2 * WARPGROUP) {
        setmaxnreg_dec<40>();
        if (threadIdx.x == 2 * WARPGROUP)
            produce(p, &a, &bt, bug);
        __syncwarp();
    } else {
        const int group = threadIdx.x / WARPGROUP;
        float sums[128];
        if (bug == too_many_registers)
            setmaxnreg_inc<240>();
        else
            setmaxnreg_inc<232>();
        consume(sums, p, group, bug);
        store_by_tma(&c, first_row + group * SIDE, sums,
                     p.stages + STAGES * STAGE_BYTES + group * TILE_BYTES, group, bug);
    }
    if (bug != no_cluster_sync_before_exit)
        cluster_sync();
#endif
}

#ifdef HAS_SM90A
/* Two products of ones and the tile are in flight, and the older one is read first. */
INLINED float overlap_products(uint32_t tile, enum bug bug)
{
    const uint32_t ones[] = {0x3f803f80, 0x3f803f80, 0x3f803f80, 0x3f803f80};
    const uint64_t b = describe_tile(tile) | (uint64_t)(bug == descriptor_base_offset) << 49;
    float older[16] = {}, newer[32] = {};
    wgmma_pin(older);
    wgmma_pin(newer);
    wgmma_fence();
    wgmma<false>(older, ones, b, false);
    wgmma_commit();
    wgmma<false>(newer, ones, b + 2, false);
#ifndef __CUDACC__ /* it would keep the sums out of registers */
    if (bug == shapes_share_sums)
        wgmma<false>(*(float(*)[16])newer, ones, b, true);
#endif
    wgmma_commit();
    if (bug == older_group_not_waited_for)
        wgmma_wait<2>();
    else
        wgmma_wait<1>();
    wgmma_pin(older);
    const float first = older[0];
    if (bug == return_in_flight)
        return first;
    wgmma_wait<0>();
    wgmma_pin(newer);
    return first + newer[0];
}

INLINED void load_first_tile(uint32_t tile, const CUtensorMap *a, uint32_t barrier, enum bug bug)
{
    const CUtensorMap blank = {};
    mbarrier_arrive_expect_tx(barrier, TILE_BYTES);
    if (bug == extra_arrival)
        mbarrier_arrive_in(barrier, blockIdx.x % 2);
    if (bug == store_before_tensor)
        tma_store(a, 0, -1, tile);
    tma_load(tile + (bug == box_misaligned) * 64, bug == map_not_encoded ? &blank : a,
             bug == column_misaligned, 0, barrier);
}
#endif

/* Mistakes that need no whole product. Each block of a pair loads the first tile of a. Its first
 * warpgroup multiplies that, so that out[block] gets the sum of a's first 32 elements, and reads a
 * second tile with ldmatrix. The second warpgroup reads the first tile, and then overwrites both.
 *
 * It waits for registers from the first warpgroup. That makes it run later, as if by luck, but
 * orders no memory: so it shows whether a race is seen even when the order was right. */
KERNEL void IN_PAIRS __launch_bounds__(3 * WARPGROUP, 1)
    small_steps(float *out, const __grid_constant__ CUtensorMap a, enum bug bug)
{
#ifdef HAS_SM90A
    __shared__ uint64_t barriers[2];
    const uint32_t loaded = shared_address(&barriers[0]), visited = shared_address(&barriers[1]);
    const uint32_t tile = shared_address(dynamic_shared());
    volatile uint32_t *first = (uint32_t *)dynamic_shared(), *second = first + TILE_BYTES / 4;
    const int t = threadIdx.x, peer = 1 - blockIdx.x % 2;
    second[t] = 0;
    if (t == 0) {
        mbarrier_init(loaded, 1);
        mbarrier_init(visited, 1);
        fence_mbarrier_init();
    }
    cluster_sync();
    if (t == 0) {
        mbarrier_arrive_in(visited, bug == block_outside_cluster ? 2 : peer);
        load_first_tile(tile, &a, loaded, bug);
        if (bug == source_misaligned)
            cp_async(tile + TILE_BYTES, out + 1, true);
        if (bug != exit_unaware_of_arrival)
            mbarrier_wait(visited, 0);
    }
    __syncwarp();
    if (t >= 2 * WARPGROUP || bug == exit_during_load ||
        (bug == warp_returns_before_wgmma && t < WARP))
        return;
    if (t < WARPGROUP) {
        uint32_t unused[4];
        mbarrier_wait(loaded, bug == parity_is_a_count ? 2 : 0);
        ldmatrix(unused, tile + TILE_BYTES + t % WARP * 16);
        const float sum = overlap_products(tile, bug);
        if (t == 0)
            out[blockIdx.x] = sum;
        if (bug == return_in_flight)
            return;
        setmaxnreg_dec<136>();
    } else {
        setmaxnreg_inc<200>();
        if (bug != load_after_others_wait)
            mbarrier_wait(loaded, 0);
        const uint32_t word = first[t - WARPGROUP];
        if (bug == store_after_others_wgmma)
            first[t - WARPGROUP] = word;
        if (bug == store_after_others_ldmatrix)
            second[t - WARPGROUP] = word;
    }
    bar_sync(1, bug == named_barrier_sizes_differ && t < WARP ? 3 * WARPGROUP : 2 * WARPGROUP);
    if (t >= WARPGROUP) {
        first[t - WARPGROUP] = 0;
        second[t - WARPGROUP] = 0;
    }
#endif
}
