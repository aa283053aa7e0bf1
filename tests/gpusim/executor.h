/* Running a kernel that was compiled for the host. host_kernels.cuh is the other side of this. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <vector_types.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SIM_PARAMETERS_MAX = 12, SIM_PARAMETER_BYTES = 128, SIM_CLUSTER_MAX = 2 };

/* The GPUs that a kernel has code for: all, sm_80 and later, or sm_90 alone. */
enum sim_target { SIM_ANY_GPU, SIM_SM80, SIM_SM90A };

/* Exported as gpusim_kernel_NAME. */
struct sim_kernel {
    const char *name;
    void (*call)(void **arguments);
    bool measured; /* takes time, and is what a corrupt GPU gets wrong */
    enum sim_target target;
    int cluster_blocks; /* along x */
    char *shared_start, *shared_end;
    int parameter_count;
    struct {
        size_t bytes;
        bool pointer;
    } parameters[SIM_PARAMETERS_MAX];
};

union sim_argument {
    void *pointer;
    char bytes[SIM_PARAMETER_BYTES];
};

struct sim_launch {
    const struct sim_kernel *kernel;
    dim3 grid, block;
    size_t shared_bytes;
    union sim_argument arguments[SIM_PARAMETERS_MAX];
};

struct sim_thread {
    uint3 thread, block;
    dim3 block_size, grid_size;
};
extern struct sim_thread gpusim_thread;

struct device;
/* A stream operation whose payload is a struct sim_launch. */
bool executor_run(void *launch, struct device *device);

#ifdef __cplusplus
}
#endif
