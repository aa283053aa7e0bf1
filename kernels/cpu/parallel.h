/* Threads and instruction sets for the CPU kernels. */
#pragma once

#include "kernels/kernel.h"

/* Compiles a function once for each vector width; the loader picks. */
#ifdef __x86_64__
#define EVERY_VECTOR_WIDTH __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define EVERY_VECTOR_WIDTH
#endif

typedef void range_function(void *context, uint64_t begin, uint64_t end);

/* Splits [0, count) among the threads at multiples of `granule`. A thread always gets the same part
 * of the same count, so it works on the memory that it touched first. */
void parallel_for(int threads, uint64_t count, uint64_t granule, range_function *function,
                  void *context);
