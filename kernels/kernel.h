/* What all kernel families share. Each family has one header here and an implementation in cpu/
 * and in cuda/. A kernel_* function queues work and returns 0 or the backend's error code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
#define KERNEL_API extern "C"
#else
#define KERNEL_API
#endif

/* For arithmetic that the host and the device both do. */
#ifdef __CUDACC__
#define ANYWHERE static inline __host__ __device__
#else
#define ANYWHERE static inline
#endif

ANYWHERE uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Where a kernel is to run. */
struct queue {
    void *stream;   /* the backend's own handle */
    int width;      /* multiprocessors, or CPU threads */
    int capability; /* the GPU's compute capability, 90 for 9.0; 0 on the CPU */
};

/* Row-major C (m x n) = A (m x k) B (k x n). */
struct shape {
    uint64_t m, n, k;
};

/* `count` equal buffers in one allocation, each of `length` elements and `stride` elements apart.
 */
struct slots {
    uint64_t count, stride, length;
};
