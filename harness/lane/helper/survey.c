#include "shared/machine/survey.h"

#include <limits.h>

#include "shared/base/text.h"
#include "shared/machine/nvml.h"

enum { ECC_UNCORRECTED = 1, ECC_VOLATILE = 0, FABRIC_NONE = 0, FABRIC_COMPLETED = 3 };

static void add_processes(nvml_handle handle, bool mps, struct installed_gpu *out)
{
    struct nvml_process found[1024];
    unsigned count = sizeof found / sizeof *found;
    const int error = mps ? NVML(DeviceGetMPSComputeRunningProcesses_v3, handle, &count, found)
                          : NVML(DeviceGetComputeRunningProcesses_v3, handle, &count, found);
    if (error)
        return;
    for (unsigned i = 0; i < count && out->process_count < GPU_PROCESSES_MAX; i++)
        out->processes[out->process_count++] =
            (struct gpu_process){.pid = (int)found[i].pid,
                                 .mps_client = mps,
                                 .bytes = found[i].bytes == ULLONG_MAX ? 0 : found[i].bytes};
}

/* What whole GPUs and MIG devices both have. */
static void describe(nvml_handle handle, struct installed_gpu *out)
{
    char uuid[96] = "";
    out->error = NVML(DeviceGetUUID, handle, uuid, sizeof uuid);
    TEXT_SET(out->gpu.uuid, "%s", uuid);
    (void)NVML(DeviceGetName, handle, out->gpu.name, sizeof out->gpu.name);
    struct nvml_memory memory = {0};
    if (NVML(DeviceGetMemoryInfo, handle, &memory) == NVML_GPU_IS_LOST)
        out->error = NVML_GPU_IS_LOST;
    out->gpu.memory_bytes = memory.total;
    out->gpu.free_bytes = memory.free;
    add_processes(handle, true, out);
    add_processes(handle, false, out);
}

static void describe_whole(nvml_handle handle, struct installed_gpu *out)
{
    describe(handle, out);
    struct nvml_pci pci;
    if (NVML(DeviceGetPciInfo_v3, handle, &pci) == 0)
        TEXT_SET(out->gpu.pci, "%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device);
    unsigned generation = 0, width = 0;
    (void)NVML(DeviceGetMaxPcieLinkGeneration, handle, &generation);
    (void)NVML(DeviceGetMaxPcieLinkWidth, handle, &width);
    out->gpu.link_generation = (int)generation;
    out->gpu.link_width = (int)width;
    int mode = 0;
    if (NVML(DeviceGetComputeMode, handle, &mode) == 0)
        out->gpu.compute_mode = (enum compute_mode)mode;
    struct nvml_utilization use;
    if (NVML(DeviceGetUtilizationRates, handle, &use) == 0)
        out->busy_percent = (int)use.gpu;
    unsigned long long errors = 0;
    if (NVML(DeviceGetTotalEccErrors, handle, ECC_UNCORRECTED, ECC_VOLATILE, &errors) == 0)
        out->uncorrected_errors = errors;
    unsigned corrected = 0, uncorrected = 0, pending = 0, failed = 0;
    if (NVML(DeviceGetRemappedRows, handle, &corrected, &uncorrected, &pending, &failed) == 0) {
        out->remap_pending = pending;
        out->remap_failed = failed;
    }
    struct nvml_fabric fabric;
    if (NVML(DeviceGetGpuFabricInfo, handle, &fabric) == 0)
        out->fabric_pending = fabric.state != FABRIC_NONE && fabric.state != FABRIC_COMPLETED;
    unsigned current = 0;
    out->mig_enabled = NVML(DeviceGetMigMode, handle, &current, &pending) == 0 && current;
}

static void add_mig_devices(nvml_handle whole, int parent, struct survey *survey)
{
    unsigned places = 0, gpu_instance = 0, compute_instance = 0;
    (void)NVML(DeviceGetMaxMigDeviceCount, whole, &places);
    for (unsigned i = 0; i < places && survey->count < SURVEY_GPUS_MAX; i++) {
        nvml_handle handle = NULL;
        if (NVML(DeviceGetMigDeviceHandleByIndex, whole, i, &handle) != 0)
            continue;
        (void)NVML(DeviceGetGpuInstanceId, handle, &gpu_instance);
        (void)NVML(DeviceGetComputeInstanceId, handle, &compute_instance);
        struct installed_gpu *out = &survey->gpus[survey->count++];
        *out = (struct installed_gpu){.gpu = survey->gpus[parent].gpu,
                                      .parent = parent,
                                      .gpu_instance = (int)gpu_instance,
                                      .compute_instance = (int)compute_instance};
        describe(handle, out);
    }
}

void survey_take(struct survey *survey)
{
    unsigned count = 0;
    survey->error = nvml_open();
    if (!survey->error)
        survey->error = NVML(DeviceGetCount_v2, &count);
    if (survey->error)
        return;
    (void)NVML(SystemGetDriverVersion, survey->driver_version, sizeof survey->driver_version);
    survey->count = survey->whole_count = count < GPUS_MAX ? (int)count : GPUS_MAX;
    for (int i = 0; i < survey->whole_count; i++) {
        struct installed_gpu *out = &survey->gpus[i];
        nvml_handle handle = NULL;
        out->parent = -1;
        out->error = NVML(DeviceGetHandleByIndex_v2, (unsigned)i, &handle);
        if (!out->error)
            describe_whole(handle, out);
        if (out->mig_enabled)
            add_mig_devices(handle, i, survey);
    }
}
