/* Running a kernel that was compiled for the host. host_kernels.cuh is the other side of this. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <vector_types.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SIM_PARAMETERS_MAX = 12, SIM_PARAMETER_BYTES = 64 };

/* Exported as gpusim_kernel_NAME. */
struct sim_kernel {
    const char *name;
    void (*call)(void **arguments);
    bool measured; /* takes time, and is what a corrupt GPU gets wrong */
    char *shared_start, *shared_end;
    int parameter_count;
    struct {
        size_t bytes;
        bool pointer;
    } parameters[SIM_PARAMETERS_MAX];
};

struct sim_launch {
    const struct sim_kernel *kernel;
    dim3 grid, block;
    union {
        void *pointer;
        max_align_t alignment;
        char bytes[SIM_PARAMETER_BYTES];
    } arguments[SIM_PARAMETERS_MAX];
};

struct sim_thread {
    uint3 thread, block;
    dim3 block_size, grid_size;
};
extern struct sim_thread gpusim_thread;
void gpusim_barrier(void);
/* Trades bits with the lane whose number differs by XOR with `distance`. */
unsigned long long gpusim_shuffle(unsigned mask, unsigned long long bits, int distance);

struct device;
/* A stream operation whose payload is a struct sim_launch. */
bool executor_run(void *launch, struct device *device);

#ifdef __cplusplus
}
#endif
