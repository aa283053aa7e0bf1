/* Include this, then kernel sources, in a file that the host's C++ compiler builds; then name each
 * kernel with SIMULATE. Templates find a kernel's parameters, which C could not. */
#pragma once

#include <cmath>
#include <cuda_bf16.h>
#include <type_traits>
#include <utility>
#include <vector_functions.h>

#include "executor.h"

#undef __shared__
#undef __forceinline__
#undef __launch_bounds__
#define __shared__ static __attribute__((section("gpusim_shared")))
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __syncthreads gpusim_barrier
#define __expf expf
#define __fdividef(a, b) ((a) / (b))
#define KERNEL static
#define threadIdx gpusim_thread.thread
#define blockIdx gpusim_thread.block
#define blockDim gpusim_thread.block_size
#define gridDim gpusim_thread.grid_size

extern "C" __attribute__((visibility("hidden"))) char __start_gpusim_shared[],
    __stop_gpusim_shared[];

/* Threads run one at a time. */
template <class T> static inline T atomicAdd(T *to, T value)
{
    return std::exchange(*to, *to + value);
}

template <class T> static inline T atomicMin(T *to, T value)
{
    return std::exchange(*to, value < *to ? value : *to);
}

static inline float __uint_as_float(unsigned bits)
{
    return __builtin_bit_cast(float, bits);
}

template <class T> static inline T __shfl_xor_sync(unsigned mask, T value, int distance)
{
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = gpusim_shuffle(mask, bits, distance);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

template <class... Parameters, size_t... Index>
static void call_with(void (*kernel)(Parameters...), void **arguments,
                      std::index_sequence<Index...>)
{
    kernel(*(Parameters *)arguments[Index]...);
}

template <auto Kernel, class... Parameters>
static sim_kernel describe(const char *name, bool measured, void (*)(Parameters...))
{
    static_assert(sizeof...(Parameters) <= SIM_PARAMETERS_MAX);
    static_assert(((sizeof(Parameters) <= SIM_PARAMETER_BYTES) && ...));
    return {name,
            [](void **arguments) {
                call_with(Kernel, arguments, std::index_sequence_for<Parameters...>());
            },
            measured,
            __start_gpusim_shared,
            __stop_gpusim_shared,
            sizeof...(Parameters),
            {{sizeof(Parameters), std::is_pointer_v<Parameters>}...}};
}

#define SIMULATE(kernel, measured)                                                                 \
    extern "C" const sim_kernel gpusim_kernel_##kernel = describe<kernel>(#kernel, measured, kernel)
