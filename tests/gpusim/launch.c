/* The calls that nvcc generates for <<<...>>>. A kernel is found by the name it registers. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "executor.h"
#include "runtime.h"

enum { KERNELS_MAX = 256 };

static struct registration {
    const void *stub;
    const char *name;
} registrations[KERNELS_MAX];
static int registration_count;

static _Thread_local struct {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} pending;

static const struct sim_kernel *find_kernel(const void *stub)
{
    for (int i = 0; i < registration_count; i++) {
        char symbol[128];
        if (registrations[i].stub != stub)
            continue;
        snprintf(symbol, sizeof symbol, "gpusim_kernel_%s", registrations[i].name);
        const struct sim_kernel *kernel = dlsym(RTLD_DEFAULT, symbol);
        if (!kernel)
            sim_say("kernel %s is not listed in tests/gpusim/kernels.cu", registrations[i].name);
        return kernel;
    }
    return NULL;
}

static cudaError_t check_launch(const struct sim_launch *launch, size_t shared_bytes,
                                cudaStream_t stream)
{
    const dim3 g = launch->grid, b = launch->block;
    struct device *device = NULL;
    cudaError_t code = runtime_current(&device);
    if (code != cudaSuccess || !launch->kernel)
        return code ? code : cudaErrorInvalidDeviceFunction;
    if (sim_fault("launch", device->which.gpu))
        return (cudaError_t)sim_fault("launch", device->which.gpu);
    if (!g.x || !g.y || !g.z || g.x > INT32_MAX || g.y > 65535 || g.z > 65535 || !b.x || !b.y ||
        !b.z || b.z > 64 || (uint64_t)b.x * b.y * b.z > 1024 || shared_bytes > 0)
        return cudaErrorInvalidConfiguration; /* dynamic shared memory is not simulated */
    return gpusim_stream_device(stream) == device ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    struct sim_launch launch = {find_kernel(func), gridDim, blockDim};
    runtime_lock();
    cudaError_t code = runtime_unlock(check_launch(&launch, sharedMem, stream));
    if (code != cudaSuccess || !launch.kernel)
        return code;
    for (int i = 0; i < launch.kernel->parameter_count; i++)
        memcpy(&launch.arguments[i], args[i], launch.kernel->parameters[i].bytes);
    return gpusim_enqueue(stream, executor_run, &launch, sizeof launch);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): nvcc's names */
void **__cudaRegisterFatBinary(void *binary)
{
    return binary;
}

void __cudaRegisterFatBinaryEnd(void **handle)
{
    (void)handle;
}

void __cudaUnregisterFatBinary(void **handle)
{
    (void)handle;
}

char __cudaInitModule(void **handle)
{
    (void)handle;
    return 1;
}

/* The real one has more parameters, which say nothing that is needed here. */
void __cudaRegisterFunction(void **handle, const char *stub, char *function, const char *name)
{
    (void)handle, (void)function;
    if (registration_count < KERNELS_MAX)
        registrations[registration_count++] = (struct registration){stub, name};
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream)
{
    pending.grid = grid;
    pending.block = block;
    pending.shared_bytes = shared_bytes;
    pending.stream = stream;
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream)
{
    *grid = pending.grid;
    *block = pending.block;
    *shared_bytes = pending.shared_bytes;
    *stream = pending.stream;
    return cudaSuccess;
}

/* CUDA 13 launches through these two. */
cudaError_t __cudaGetKernel(const void **kernel, const void *stub)
{
    *kernel = stub;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
