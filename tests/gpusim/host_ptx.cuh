/* The functions of kernels/cuda/sm80/ptx.cuh and kernels/cuda/sm90a/ptx.cuh, for the host. */
#pragma once

#include <cmath>
#include <cuda.h>

#include "sm/instructions.h"

static inline char *dynamic_shared(void)
{
    return gpusim_dynamic_shared();
}

static inline uint32_t shared_address(const void *pointer)
{
    return gpusim_shared_address(pointer);
}

/* The instruction flushes a subnormal result to zero. */
static inline float ex2(float x)
{
    return x < -126 ? 0 : exp2f(x);
}

static inline void cp_async(uint32_t to, const void *from, bool present)
{
    gpusim_cp_async(to, from, present);
}

static inline void cp_async_commit(void)
{
    gpusim_cp_async_commit();
}

template <int Pending> static inline void cp_async_wait(void)
{
    gpusim_cp_async_wait(Pending);
}

static inline void ldmatrix(uint32_t (&to)[4], uint32_t row)
{
    gpusim_ldmatrix(to, row, false);
}

static inline void ldmatrix_trans(uint32_t (&to)[4], uint32_t row)
{
    gpusim_ldmatrix(to, row, true);
}

static inline void mma_sync(float *sums, const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
    gpusim_mma(sums, a, b0, b1);
}

static inline void stmatrix(uint32_t row, const uint32_t (&from)[4])
{
    gpusim_stmatrix(row, from);
}

static inline void bar_sync(int number, int threads)
{
    gpusim_named_barrier(number, threads);
}

static inline void cluster_sync(void)
{
    gpusim_cluster_barrier();
}

template <int Count> static inline void setmaxnreg_dec(void)
{
    gpusim_setmaxnreg(Count);
}

template <int Count> static inline void setmaxnreg_inc(void)
{
    gpusim_setmaxnreg(Count);
}

static inline void fence_proxy_async(void)
{
    gpusim_fence_proxy_async();
}

static inline void mbarrier_init(uint32_t barrier, int arrivals)
{
    gpusim_mbarrier_init(barrier, arrivals);
}

/* Here the barrier that follows is enough to publish an mbarrier. */
static inline void fence_mbarrier_init(void)
{
}

static inline void mbarrier_arrive_expect_tx(uint32_t barrier, int bytes)
{
    gpusim_mbarrier_expect(barrier, bytes);
}

static inline void mbarrier_arrive_in(uint32_t barrier, int block)
{
    gpusim_mbarrier_arrive_in(barrier, block);
}

static inline void mbarrier_wait(uint32_t barrier, int parity)
{
    gpusim_mbarrier_wait(barrier, parity);
}

static inline void tma_load(uint32_t to, const CUtensorMap *map, int column, int row,
                            uint32_t barrier)
{
    gpusim_tma_load(to, map, column, row, barrier);
}

static inline void tma_load_multicast(uint32_t to, const CUtensorMap *map, int column, int row,
                                      uint32_t barrier, uint16_t blocks)
{
    gpusim_tma_multicast(to, map, column, row, barrier, blocks);
}

static inline void tma_store(const CUtensorMap *map, int column, int row, uint32_t from)
{
    gpusim_tma_store(map, column, row, from);
}

static inline void tma_store_commit(void)
{
    gpusim_tma_store_commit();
}

template <int Pending> static inline void tma_store_wait_read(void)
{
    gpusim_tma_store_wait(Pending);
}

static inline void wgmma_fence(void)
{
    gpusim_wgmma_fence();
}

static inline void wgmma_commit(void)
{
    gpusim_wgmma_commit();
}

template <int Pending> static inline void wgmma_wait(void)
{
    gpusim_wgmma_wait(Pending);
}

/* The host's compiler moves nothing across the calls above, so there is nothing to pin. */
template <int Count> static inline void wgmma_pin(float (&)[Count])
{
}

template <bool AlongN, int Count>
static inline void wgmma(float (&sums)[Count], const uint32_t (&a)[4], uint64_t b, bool add)
{
    static_assert(Count % 4 == 0 && Count <= 128);
    const sim_wgmma operands = {sums, 2 * Count, a, 0, b, AlongN, add};
    gpusim_wgmma(&operands);
}

template <bool AlongN, int Count>
static inline void wgmma(float (&sums)[Count], uint64_t a, uint64_t b, bool add)
{
    static_assert(Count % 4 == 0 && Count <= 128);
    const sim_wgmma operands = {sums, 2 * Count, nullptr, a, b, AlongN, add};
    gpusim_wgmma(&operands);
}
