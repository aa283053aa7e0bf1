/* Include this, then kernel sources, in a file that the host's C++ compiler builds; then name each
 * kernel with SIMULATE. Templates find a kernel's parameters, which C could not. */
#pragma once

#include <algorithm>
#include <cmath>
#include <cuda_bf16.h>
#include <type_traits>
#include <utility>
#include <vector_functions.h>

#include "executor.h"
#include "host_ptx.cuh"

#undef __shared__
#undef __forceinline__
#undef __launch_bounds__
#undef __cluster_dims__
#undef __grid_constant__
#define __shared__ static /* see shared.ld */
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define __grid_constant__
#define __syncthreads gpusim_barrier
#define __expf expf
#define __log2f log2f
#define __fdividef(a, b) ((a) / (b))
#define KERNEL static
#define threadIdx gpusim_thread.thread
#define blockIdx gpusim_thread.block
#define blockDim gpusim_thread.block_size
#define gridDim gpusim_thread.grid_size

extern "C" __attribute__((visibility("hidden"))) char gpusim_shared_start[], gpusim_shared_end[];

/* Threads run one at a time. */
template <class T> static inline T atomicAdd(T *to, T value)
{
    gpusim_atomic(true);
    const T old = std::exchange(*to, *to + value);
    gpusim_atomic(false);
    return old;
}

template <class T> static inline T atomicMin(T *to, T value)
{
    gpusim_atomic(true);
    const T old = std::exchange(*to, value < *to ? value : *to);
    gpusim_atomic(false);
    return old;
}

template <class A, class B> static inline std::common_type_t<A, B> min(A a, B b)
{
    static_assert(std::is_integral_v<A> && std::is_integral_v<B>);
    return std::min<std::common_type_t<A, B>>(a, b);
}

template <class A, class B> static inline std::common_type_t<A, B> max(A a, B b)
{
    static_assert(std::is_integral_v<A> && std::is_integral_v<B>);
    return std::max<std::common_type_t<A, B>>(a, b);
}

static inline unsigned __float_as_uint(float value)
{
    return __builtin_bit_cast(unsigned, value);
}

static inline float __uint_as_float(unsigned bits)
{
    return __builtin_bit_cast(float, bits);
}

static inline void __syncwarp(unsigned mask = ~0U)
{
    gpusim_warp_barrier(mask);
}

template <class T> static inline T shuffled(unsigned mask, T value, int lane, bool butterfly)
{
    uint64_t bits = 0;
    static_assert(sizeof value <= sizeof bits);
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = gpusim_shuffle(mask, bits, lane, butterfly);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

template <class T> static inline T __shfl_xor_sync(unsigned mask, T value, int distance)
{
    return shuffled(mask, value, distance, true);
}

template <class T> static inline T __shfl_sync(unsigned mask, T value, int lane)
{
    return shuffled(mask, value, lane, false);
}

template <class... Parameters, size_t... Index>
static void call_with(void (*kernel)(Parameters...), void **arguments,
                      std::index_sequence<Index...>)
{
    kernel(*(Parameters *)arguments[Index]...);
}

template <auto Kernel, sim_target Target, int ClusterBlocks, class... Parameters>
static sim_kernel describe(const char *name, bool measured, void (*)(Parameters...))
{
    static_assert(ClusterBlocks >= 1 && ClusterBlocks <= SIM_CLUSTER_MAX);
    static_assert(sizeof...(Parameters) <= SIM_PARAMETERS_MAX);
    static_assert(((sizeof(Parameters) <= SIM_PARAMETER_BYTES) && ...));
    return {name,
            [](void **arguments) {
                call_with(Kernel, arguments, std::index_sequence_for<Parameters...>());
            },
            measured,
            Target,
            ClusterBlocks,
            gpusim_shared_start,
            gpusim_shared_end,
            sizeof...(Parameters),
            {{sizeof(Parameters), std::is_pointer_v<Parameters>}...}};
}

#define SIMULATE_FOR(target, blocks, kernel, measured)                                             \
    extern "C" const sim_kernel gpusim_kernel_##kernel =                                           \
        describe<kernel, target, blocks>(#kernel, measured, kernel)

#define SIMULATE(kernel, measured) SIMULATE_FOR(SIM_ANY_GPU, 1, kernel, measured)
/* For sm_80 and later. */
#define SIMULATE_SM80(kernel, measured) SIMULATE_FOR(SIM_SM80, 1, kernel, measured)
/* For sm_90 alone. */
#define SIMULATE_SM90A(kernel, measured) SIMULATE_FOR(SIM_SM90A, 1, kernel, measured)
/* The same for a kernel with __cluster_dims__(blocks, 1, 1). */
#define SIMULATE_CLUSTER(kernel, measured, blocks) SIMULATE_FOR(SIM_SM90A, blocks, kernel, measured)
