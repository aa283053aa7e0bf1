/* Runs one instruction on the registers and the shared memory that it is given, and returns both.
 * It knows no layout: tests/e2e/test_tensor_layouts.py arranges the operands as CuTe says. */
#pragma once

#include "kernels/cuda/sm90a/ptx.cuh"

enum { THREADS = 128, SHARED_BYTES = 48 << 10, MATRIX_BYTES = 8 << 10 };

enum instruction { MMA, LDMATRIX, LDMATRIX_TRANS, STMATRIX, WGMMA, TMA_LOAD, TMA_STORE };

/* Addresses, those in descriptors too, count from the start of `shared`. */
struct state {
    uint64_t a, b; /* wgmma's descriptors; only N = 256 has one for A */
    uint32_t instruction, columns, along_n, add;
    uint32_t swizzle, box_columns, box_rows, box_start; /* the box is the whole matrix */
    uint32_t rows[THREADS];                             /* for ldmatrix and stmatrix */
    uint32_t a_registers[THREADS][4], b_registers[THREADS][2];
    float sums[THREADS][128];
    uint32_t shared[SHARED_BYTES / 4], matrix[MATRIX_BYTES / 4];
};

#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
template <int Count, bool AlongN>
INLINED void multiply(state *s, const uint32_t (&a)[4], uint32_t base)
{
    float sums[Count];
    for (int i = 0; i < Count; i++)
        sums[i] = s->sums[threadIdx.x][i];
    wgmma_fence();
    if constexpr (Count == 128)
        wgmma<AlongN>(sums, s->a + base / 16, s->b + base / 16, s->add);
    else
        wgmma<AlongN>(sums, a, s->b + base / 16, s->add);
    wgmma_commit();
    wgmma_wait<0>();
    wgmma_pin(sums);
    for (int i = 0; i < Count; i++)
        s->sums[threadIdx.x][i] = sums[i];
}

template <bool AlongN> INLINED void multiply(state *s, const uint32_t (&a)[4], uint32_t base)
{
    if (s->columns == 32)
        multiply<16, AlongN>(s, a, base);
    else if (s->columns == 64)
        multiply<32, AlongN>(s, a, base);
    else if (s->columns == 128)
        multiply<64, AlongN>(s, a, base);
    else
        multiply<128, AlongN>(s, a, base);
}

INLINED void copy_box(const state *s, const CUtensorMap *map, uint32_t base)
{
    __shared__ uint64_t landed;
    const uint32_t barrier = shared_address(&landed);
    if (s->instruction == TMA_LOAD) {
        mbarrier_init(barrier, 1);
        fence_proxy_async();
        mbarrier_arrive_expect_tx(barrier, 2 * s->box_columns * s->box_rows);
        tma_load(base + s->box_start, map, 0, 0, barrier);
        mbarrier_wait(barrier, 0);
    } else {
        tma_store(map, 0, 0, base + s->box_start);
        tma_store_commit();
        tma_store_wait_read<0>();
    }
}

INLINED void execute(state *s, const CUtensorMap *map, uint32_t base)
{
    const int t = threadIdx.x;
    uint32_t(&a)[4] = s->a_registers[t];
    if (s->instruction == MMA)
        mma_sync(s->sums[t], a, s->b_registers[t][0], s->b_registers[t][1]);
    else if (s->instruction == LDMATRIX)
        ldmatrix(a, base + s->rows[t]);
    else if (s->instruction == LDMATRIX_TRANS)
        ldmatrix_trans(a, base + s->rows[t]);
    else if (s->instruction == STMATRIX)
        stmatrix(base + s->rows[t], a);
    else if (s->instruction == WGMMA && s->along_n)
        multiply<true>(s, a, base);
    else if (s->instruction == WGMMA)
        multiply<false>(s, a, base);
    else if (t == 0)
        copy_box(s, map, base);
}
#endif

KERNEL void probe(state *s, const __grid_constant__ CUtensorMap map)
{
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
    uint32_t *shared = (uint32_t *)dynamic_shared();
    for (int i = threadIdx.x; i < SHARED_BYTES / 4; i += THREADS)
        shared[i] = s->shared[i];
    fence_proxy_async();
    __syncthreads();
    execute(s, &map, shared_address(shared));
    __syncthreads();
    for (int i = threadIdx.x; i < SHARED_BYTES / 4; i += THREADS)
        s->shared[i] = shared[i];
#endif
}
