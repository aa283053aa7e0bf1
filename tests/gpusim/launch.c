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
    int shared_bytes_max[SIM_GPUS_MAX]; /* a process has at most one device on each GPU */
} registrations[KERNELS_MAX];
static int registration_count;

static _Thread_local struct {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} pending;

static struct registration *find_registration(const void *stub)
{
    for (int i = 0; i < registration_count; i++)
        if (registrations[i].stub == stub)
            return &registrations[i];
    return NULL;
}

static const struct sim_kernel *find_kernel(const struct registration *registration)
{
    char symbol[128];
    if (!registration)
        return NULL;
    snprintf(symbol, sizeof symbol, "gpusim_kernel_%s", registration->name);
    const struct sim_kernel *kernel = dlsym(RTLD_DEFAULT, symbol);
    if (!kernel)
        sim_say("kernel %s is not listed in tests/gpusim/kernels.cu", registration->name);
    return kernel;
}

/* Finds the current device, and whether it can run the kernel. */
static cudaError_t check_kernel(const struct sim_kernel *kernel, struct device **device)
{
    cudaError_t code = runtime_current(device);
    if (code != cudaSuccess || !kernel)
        return code ? code : cudaErrorInvalidDeviceFunction;
    const int capability = runtime_capability(*device);
    if ((kernel->target == SIM_SM80 && capability < 80) ||
        (kernel->target == SIM_SM90A && capability != 90))
        return cudaErrorNoKernelImageForDevice;
    return cudaSuccess;
}

static cudaError_t check_launch(const struct sim_launch *launch,
                                const struct registration *registration, cudaStream_t stream)
{
    const dim3 g = launch->grid, b = launch->block;
    struct device *device = NULL;
    cudaError_t code = check_kernel(launch->kernel, &device);
    if (code != cudaSuccess)
        return code;
    if (sim_fault("launch", device->which.gpu))
        return (cudaError_t)sim_fault("launch", device->which.gpu);
    if (!g.x || !g.y || !g.z || g.x > INT32_MAX || g.y > 65535 || g.z > 65535 || !b.x || !b.y ||
        !b.z || b.z > 64 || (uint64_t)b.x * b.y * b.z > 1024)
        return cudaErrorInvalidConfiguration;
    if (g.x % (unsigned)launch->kernel->cluster_blocks)
        return cudaErrorInvalidClusterSize;
    if (launch->shared_bytes > (size_t)registration->shared_bytes_max[device->which.gpu])
        return cudaErrorInvalidValue;
    return gpusim_stream_device(stream) == device ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value)
{
    struct registration *registration = find_registration(func);
    const struct sim_kernel *kernel = find_kernel(registration);
    struct device *device = NULL;
    runtime_lock();
    cudaError_t code = check_kernel(kernel, &device);
    if (code != cudaSuccess)
        return runtime_unlock(code);
    if (attr != cudaFuncAttributeMaxDynamicSharedMemorySize || value < 0 ||
        value > runtime_shared_bytes_max(device))
        return runtime_unlock(cudaErrorInvalidValue);
    registration->shared_bytes_max[device->which.gpu] = value;
    return runtime_unlock(cudaSuccess);
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    const struct registration *registration = find_registration(func);
    struct sim_launch launch = {find_kernel(registration), gridDim, blockDim, sharedMem};
    runtime_lock();
    cudaError_t code = runtime_unlock(check_launch(&launch, registration, stream));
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
    if (registration_count == KERNELS_MAX)
        return;
    struct registration *registration = &registrations[registration_count++];
    *registration = (struct registration){stub, name};
    for (int gpu = 0; gpu < SIM_GPUS_MAX; gpu++)
        registration->shared_bytes_max[gpu] = SHARED_BYTES_DEFAULT;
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
