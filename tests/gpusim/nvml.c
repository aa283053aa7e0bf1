/* NVML. It ignores CUDA_VISIBLE_DEVICES and follows cgroups. */
#include <stdio.h>
#include <string.h>

#include "discovery/nvml.h"
#include "machine.h"

enum {
    OK,
    UNINITIALIZED,
    INVALID,
    UNSUPPORTED,
    DENIED,
    ABSENT = 6,
    TOO_SMALL,
    LOST = 15,
    BLOCKED = 17
};
enum { LEFTOVER_PID = 4194000 };

struct nvml_device {
    struct sim_device which;
};

static struct nvml_device handles[SIM_GPUS_MAX][1 + SIM_MIG_DEVICES];
static bool initialised;

static int give(nvml_handle *handle, int gpu, int instance)
{
    *handle = &handles[gpu][instance + 1];
    (*handle)->which = (struct sim_device){gpu, instance};
    return OK;
}

static int fault(nvml_handle handle, const char *kind)
{
    return sim_fault(kind, handle->which.gpu);
}

int nvmlInit_v2(void)
{
    if (sim_fault("hang-nvml", SIM_ANY))
        sim_hang();
    initialised = !sim_fault("nvml", SIM_ANY);
    return sim_fault("nvml", SIM_ANY);
}

int nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    int major = sim_fault("driver-release", SIM_ANY);
    return snprintf(version, length, "%d.0-simulated", major) < (int)length ? OK : TOO_SMALL;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 0;
    for (int gpu = 0; gpu < sim_gpu_count(); gpu++)
        *count += sim_gpu_present(gpu);
    return initialised ? OK : UNINITIALIZED;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_handle *handle)
{
    for (int gpu = 0; initialised && gpu < sim_gpu_count(); gpu++)
        if (sim_gpu_present(gpu) && index-- == 0)
            return sim_fault("lost", gpu)         ? LOST
                   : sim_fault("permission", gpu) ? DENIED
                   : sim_fault("cgroup", gpu)     ? BLOCKED
                                                  : give(handle, gpu, -1);
    return INVALID;
}

int nvmlDeviceGetUUID(nvml_handle handle, char *uuid, unsigned length)
{
    if (length < 48)
        return TOO_SMALL;
    sim_uuid_text(handle->which, uuid);
    return OK;
}

int nvmlDeviceGetName(nvml_handle handle, char *name, unsigned length)
{
    snprintf(name, length, SIM_NAME "%s", handle->which.instance < 0 ? "" : " MIG 1g");
    return OK;
}

int nvmlDeviceGetPciInfo_v3(nvml_handle handle, struct nvml_pci *pci)
{
    *pci = (struct nvml_pci){0};
    sim_pci(handle->which.gpu, &pci->domain, &pci->bus, &pci->device);
    snprintf(pci->id, sizeof pci->id, "%08X:%02X:%02X.0", pci->domain, pci->bus, pci->device);
    return OK;
}

int nvmlDeviceGetMemoryInfo(nvml_handle handle, struct nvml_memory *memory)
{
    memory->total = sim_memory_bytes(handle->which);
    memory->used = sim_used_bytes(handle->which);
    memory->free = memory->total - memory->used;
    return OK;
}

int nvmlDeviceGetComputeMode(nvml_handle handle, int *mode)
{
    *mode = fault(handle, "exclusive") ? 3 : fault(handle, "prohibited") ? 2 : 0;
    return OK;
}

int nvmlDeviceGetUtilizationRates(nvml_handle handle, struct nvml_utilization *use)
{
    *use = (struct nvml_utilization){fault(handle, "busy") ? 100 : 0, 0};
    return OK;
}

int nvmlDeviceGetTotalEccErrors(nvml_handle handle, int type, int counter,
                                unsigned long long *count)
{
    *count = type == 1 && counter == 0 ? (unsigned long long)fault(handle, "ecc") : 0;
    return OK;
}

int nvmlDeviceGetRemappedRows(nvml_handle handle, unsigned *corrected, unsigned *uncorrected,
                              unsigned *pending, unsigned *failed)
{
    *pending = (unsigned)fault(handle, "remap-pending");
    *failed = (unsigned)fault(handle, "remap-failed");
    *corrected = 0;
    *uncorrected = *pending + *failed;
    return OK;
}

int nvmlDeviceGetGpuFabricInfo(nvml_handle handle, struct nvml_fabric *fabric)
{
    *fabric = (struct nvml_fabric){.state = fault(handle, "fabric") ? 2 : 3};
    return OK;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, nvml_handle *handle)
{
    for (int gpu = 0; initialised && gpu < sim_gpu_count(); gpu++) {
        char own[48];
        sim_uuid_text((struct sim_device){gpu, -1}, own);
        if (sim_gpu_present(gpu) && strcmp(own, uuid) == 0)
            return give(handle, gpu, -1);
    }
    return ABSENT;
}

#define READING(name, parameters, value)                                                           \
    int nvmlDeviceGet##name parameters                                                             \
    {                                                                                              \
        *out = (value);                                                                            \
        return handle->which.instance < 0 ? OK : UNSUPPORTED;                                      \
    }
#define HOT fault(handle, "throttled")
READING(MaxPcieLinkGeneration, (nvml_handle handle, unsigned *out), 1)
READING(MaxPcieLinkWidth, (nvml_handle handle, unsigned *out), 1)
READING(ClockInfo, (nvml_handle handle, int clock, unsigned *out), clock == 2 ? 125 : HOT ? 1 : 2)
READING(PowerUsage, (nvml_handle handle, unsigned *out), 123000)
READING(Temperature, (nvml_handle handle, int sensor, unsigned *out), sensor ? 0 : HOT ? 91 : 45)
READING(CurrentClocksThrottleReasons, (nvml_handle handle, unsigned long long *out), HOT ? 0x20 : 0)

static int list_processes(nvml_handle handle, bool mps, unsigned *count, struct nvml_process *out)
{
    const struct sim_context *found[SIM_CONTEXTS_MAX];
    const unsigned room = *count;
    *count = 0;
    if (!mps && fault(handle, "busy") && (*count)++ < room)
        out[0] = (struct nvml_process){LEFTOVER_PID, sim_used_bytes(handle->which)};
    for (int i = sim_contexts_on(handle->which, found); i-- > 0;)
        if (found[i]->mps == mps && (*count)++ < room)
            out[*count - 1] = (struct nvml_process){(unsigned)found[i]->pid, found[i]->bytes};
    return *count > room ? TOO_SMALL : OK;
}

int nvmlDeviceGetComputeRunningProcesses_v3(nvml_handle handle, unsigned *count,
                                            struct nvml_process *out)
{
    return list_processes(handle, false, count, out);
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(nvml_handle handle, unsigned *count,
                                               struct nvml_process *out)
{
    return list_processes(handle, true, count, out);
}

int nvmlDeviceGetMigMode(nvml_handle handle, unsigned *current, unsigned *pending)
{
    *current = *pending = fault(handle, "mig") || fault(handle, "mig-empty");
    return handle->which.instance < 0 ? OK : UNSUPPORTED;
}

int nvmlDeviceGetMaxMigDeviceCount(nvml_handle handle, unsigned *count)
{
    (void)handle;
    *count = 7;
    return OK;
}

int nvmlDeviceGetMigDeviceHandleByIndex(nvml_handle handle, unsigned index, nvml_handle *device)
{
    return fault(handle, "mig") && index < SIM_MIG_DEVICES
               ? give(device, handle->which.gpu, (int)index)
               : ABSENT;
}

int nvmlDeviceGetGpuInstanceId(nvml_handle handle, unsigned *id)
{
    *id = (unsigned)handle->which.instance + 1;
    return handle->which.instance < 0 ? UNSUPPORTED : OK;
}

int nvmlDeviceGetComputeInstanceId(nvml_handle handle, unsigned *id)
{
    *id = 0;
    return handle->which.instance < 0 ? UNSUPPORTED : OK;
}
