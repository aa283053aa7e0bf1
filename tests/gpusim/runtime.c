/* Initialisation, devices and errors. */
#include "runtime.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mps.h"

enum { MULTIPROCESSORS = 2 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct device devices[SIM_DEVICES_MAX];
static int device_count;
static bool initialised, attached;
static cudaError_t initialisation;
static _Thread_local int current;
static _Thread_local cudaError_t last_error;

void runtime_lock(void)
{
    pthread_mutex_lock(&lock);
}

cudaError_t runtime_unlock(cudaError_t code)
{
    pthread_mutex_unlock(&lock);
    if (code != cudaSuccess && code != cudaErrorNotReady)
        last_error = code;
    return code;
}

static bool can_open(int gpu, const char *served)
{
    char uuid[48];
    bool in_daemon = !*served;
    for (int instance = -1; instance < SIM_MIG_DEVICES; instance++) {
        sim_uuid_text((struct sim_device){gpu, instance}, uuid);
        in_daemon |= strstr(served, uuid) != NULL;
    }
    return in_daemon && sim_gpu_present(gpu) && !sim_fault("lost", gpu) &&
           !sim_fault("gpu-error", gpu) && !sim_fault("permission", gpu) &&
           !sim_fault("cgroup", gpu) && !sim_fault("mig-empty", gpu);
}

/* The device that an entry of CUDA_VISIBLE_DEVICES names; its gpu is -1 if there is none. */
static struct sim_device find_entry(const char *entry, bool by_uuid, const char *served)
{
    struct sim_device found = {-1, -1};
    char *end = NULL;
    long index = strtol(entry, &end, 10);
    int matches = 0;
    const char *order = getenv("CUDA_DEVICE_ORDER");
    for (int turn = 0; turn < 2 * sim_gpu_count(); turn++) { /* fast GPUs first, then the rest */
        const int gpu = turn % sim_gpu_count();
        const bool early = sim_fault("fast", gpu) && !(order && strcmp(order, "PCI_BUS_ID") == 0);
        if (early != (turn == gpu))
            continue;
        const bool mig = sim_fault("mig", gpu);
        for (int instance = -1; can_open(gpu, served) && instance < (mig ? SIM_MIG_DEVICES : 0);
             instance++) {
            char uuid[48];
            sim_uuid_text((struct sim_device){gpu, instance}, uuid);
            if (by_uuid ? strlen(entry) >= 4 && strncmp(uuid, entry, strlen(entry)) == 0
                        : end != entry && instance < 0 && index-- == 0) {
                found = (struct sim_device){gpu, mig && instance < 0 ? 0 : instance};
                matches++;
            }
        }
    }
    return matches == 1 ? found : (struct sim_device){-1, -1};
}

static cudaError_t enumerate(const char *served)
{
    const char *value = getenv("CUDA_VISIBLE_DEVICES");
    char list[4096], *rest = list;
    snprintf(list, sizeof list, "%s", value ? value : "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15");
    const bool by_uuid = strncmp(list, "GPU-", 4) == 0 || strncmp(list, "MIG-", 4) == 0;
    for (const char *entry; (entry = strsep(&rest, ","));) {
        struct sim_device found = find_entry(entry, by_uuid, served);
        if (found.gpu < 0)
            break;
        for (int i = 0; i < device_count; i++)
            if (memcmp(&devices[i].which, &found, sizeof found) == 0)
                return cudaErrorInvalidDevice;
        devices[device_count++].which = found;
    }
    for (int i = 0; i < device_count; i++) { /* a process gets one MIG device and nothing else */
        if (devices[i].which.instance >= 0) {
            devices[0] = devices[i];
            device_count = 1;
        }
    }
    return device_count ? cudaSuccess : cudaErrorNoDevice;
}

static cudaError_t initialise(void)
{
    if (initialised)
        return initialisation;
    initialised = true;
    if (sim_fault("hang-init", SIM_ANY))
        sim_hang();
    if (sim_fault("crash-init", SIM_ANY))
        raise(SIGSEGV);
    char served[4096] = "";
    int code = sim_fault("init", SIM_ANY);
    if (!code && !sim_fault("mps-deaf", SIM_ANY))
        code = mps_attach(&attached, served, sizeof served);
    initialisation = code ? (cudaError_t)code : enumerate(served);
    return initialisation;
}

static cudaError_t make_context(struct device *device)
{
    const int gpu = device->which.gpu;
    if (sim_fault("hang-start", gpu)) {
        pthread_mutex_unlock(&lock);
        sim_hang();
    }
    if (sim_fault("crash-start", gpu))
        raise(SIGSEGV);
    if (sim_fault("context", gpu))
        return (cudaError_t)sim_fault("context", gpu);
    if (!sim_fault("prohibited", gpu))
        device->context = sim_context_open(device->which, attached);
    return device->context ? cudaSuccess : cudaErrorDevicesUnavailable;
}

cudaError_t runtime_current(struct device **device)
{
    *device = &devices[current];
    cudaError_t code = initialise();
    if (code == cudaSuccess && !(*device)->context)
        code = make_context(*device);
    return code ? code : (*device)->fault;
}

const struct device *gpusim_current_device(void)
{
    struct device *device = NULL;
    runtime_lock();
    return runtime_unlock(runtime_current(&device)) ? NULL : device;
}

int runtime_capability(const struct device *device)
{
    return sim_fact("capability", device->which.gpu, 90);
}

int runtime_shared_bytes_max(const struct device *device)
{
    const int capability = runtime_capability(device);
    if (capability < 80)
        return 64 << 10;
    if (capability == 80 || capability == 87)
        return 163 << 10;
    if (capability >= 90 && capability < 120)
        return 227 << 10;
    return 99 << 10;
}

int runtime_thread_percentage(void)
{
    const char *value = getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
    return attached && value ? (int)strtol(value, NULL, 10) : 100;
}

/* "0=1G,1=512MB": a number without G or M is no limit. */
uint64_t runtime_memory_limit(const struct device *device)
{
    char *rest = attached ? getenv("CUDA_MPS_PINNED_DEVICE_MEM_LIMIT") : NULL;
    for (; rest; rest = strchr(rest, ',')) {
        long ordinal = strtol(rest + (*rest == ','), &rest, 10);
        uint64_t amount = *rest == '=' ? strtoull(rest + 1, &rest, 10) : 0;
        if (ordinal == device - devices && (*rest == 'G' || *rest == 'M'))
            return amount << (*rest == 'G' ? 30 : 20);
    }
    return UINT64_MAX;
}

static cudaError_t check_ordinal(int ordinal)
{
    cudaError_t code = initialise();
    return code || (ordinal >= 0 && ordinal < device_count) ? code : cudaErrorInvalidDevice;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    runtime_lock();
    cudaError_t code = initialise();
    if (code == cudaSuccess) /* on failure the real one leaves it alone too */
        *count = device_count;
    return runtime_unlock(code);
}

cudaError_t cudaSetDevice(int device)
{
    struct device *unused = NULL;
    runtime_lock();
    cudaError_t code = check_ordinal(device);
    if (code == cudaSuccess) {
        current = device;
        code = runtime_current(&unused);
    }
    return runtime_unlock(code);
}

struct device *runtime_device(int ordinal)
{
    return ordinal >= 0 && ordinal < device_count && devices[ordinal].context ? &devices[ordinal]
                                                                              : NULL;
}

cudaError_t cudaDeviceCanAccessPeer(int *canAccessPeer, int device, int peerDevice)
{
    runtime_lock();
    cudaError_t code = check_ordinal(device) ? check_ordinal(device) : check_ordinal(peerDevice);
    *canAccessPeer = !code && device != peerDevice &&
                     !sim_fault("no-peer", devices[device].which.gpu) &&
                     !sim_fault("no-peer", devices[peerDevice].which.gpu);
    return runtime_unlock(code);
}

cudaError_t cudaDeviceEnablePeerAccess(int peerDevice, unsigned flags)
{
    int possible = 0;
    cudaError_t code = cudaDeviceCanAccessPeer(&possible, current, peerDevice);
    runtime_lock();
    if (code || flags || !possible)
        return runtime_unlock(code ? code : flags ? cudaErrorInvalidValue : cudaErrorInvalidDevice);
    bool already = devices[current].peers_enabled >> peerDevice & 1;
    devices[current].peers_enabled |= UINT64_C(1) << peerDevice;
    return runtime_unlock(already ? cudaErrorPeerAccessAlreadyEnabled : cudaSuccess);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    runtime_lock();
    cudaError_t code = check_ordinal(device);
    if (code != cudaSuccess)
        return runtime_unlock(code);
    const struct sim_device which = devices[device].which;
    const int capability = runtime_capability(&devices[device]);
    unsigned domain = 0, bus = 0, slot = 0;
    sim_pci(which.gpu, &domain, &bus, &slot);
    *prop = (struct cudaDeviceProp){.totalGlobalMem = sim_memory_bytes(which),
                                    .sharedMemPerBlock = SHARED_BYTES_DEFAULT,
                                    .sharedMemPerBlockOptin =
                                        runtime_shared_bytes_max(&devices[device]),
                                    .l2CacheSize = 16 << 10,
                                    .multiProcessorCount = MULTIPROCESSORS,
                                    .memoryBusWidth = 8,
                                    .integrated = sim_fault("integrated", which.gpu),
                                    .major = capability / 10,
                                    .minor = capability % 10,
                                    .pciDomainID = (int)domain,
                                    .pciBusID = (int)bus,
                                    .pciDeviceID = (int)slot};
    sim_name(which, prop->name, sizeof prop->name);
    sim_uuid_bytes(which, (unsigned char *)prop->uuid.bytes);
    return runtime_unlock(cudaSuccess);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device)
{
    enum { MPS_ENABLED = 133 };
    runtime_lock();
    cudaError_t code = check_ordinal(device);
    if (code != cudaSuccess)
        return runtime_unlock(code);
    const int gpu = devices[device].which.gpu;
    if (attr == cudaDevAttrComputeMode)
        *value = sim_fault("exclusive", gpu)    ? cudaComputeModeExclusiveProcess
                 : sim_fault("prohibited", gpu) ? cudaComputeModeProhibited
                                                : cudaComputeModeDefault;
    else if (attr == cudaDevAttrClockRate || attr == cudaDevAttrMemoryClockRate)
        *value = attr == cudaDevAttrClockRate ? 1000 : 125000; /* kHz; a little above the model */
    else if (attr == cudaDevAttrComputeCapabilityMajor)
        *value = runtime_capability(&devices[device]) / 10;
    else if (attr == cudaDevAttrComputeCapabilityMinor)
        *value = runtime_capability(&devices[device]) % 10;
    else if (attr == cudaDevAttrMultiProcessorCount)
        *value = MULTIPROCESSORS;
    else if (attr == cudaDevAttrMaxSharedMemoryPerBlockOptin)
        *value = runtime_shared_bytes_max(&devices[device]);
    else if ((int)attr == MPS_ENABLED && !sim_fault("no-mps-attribute", SIM_ANY))
        *value = attached || sim_fault("mps-forced", SIM_ANY);
    else
        code = cudaErrorInvalidValue;
    return runtime_unlock(code);
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    int version = sim_fault("driver", SIM_ANY);
    *driverVersion = version < 0 ? 0 : version ? version : CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion)
{
    *runtimeVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t code = last_error;
    last_error = cudaSuccess;
    return code;
}

const char *cudaGetErrorString(cudaError_t error)
{
    switch (error) {
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorIllegalAddress:
        return "illegal address";
    case cudaErrorECCUncorrectable:
        return "uncorrectable ECC error";
    default:
        return "simulated failure";
    }
}
