/* The part of NVML's ABI that gpubench uses. The library is loaded at run time, and not every
 * CUDA toolkit has its header. A function that the installed driver lacks fails with
 * NVML_NOT_FOUND. */
#pragma once

#include <stdbool.h>

enum { NVML_NOT_FOUND = 13 };

typedef struct nvml_device *nvml_handle;

struct nvml_pci {
    char legacy_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char id[32];
};

struct nvml_memory {
    unsigned long long total, free, used;
};

struct nvml_utilization {
    unsigned gpu, memory;
};

struct nvml_process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
};

struct nvml_fabric {
    unsigned char cluster[16];
    int status;
    unsigned clique;
    unsigned char state;
};

typedef struct nvml_event_set *nvml_events;

struct nvml_event {
    nvml_handle device;
    unsigned long long type, data;
    unsigned gpu_instance, compute_instance;
};

struct nvml_field {
    unsigned id, scope;
    long long when, latency;
    int type, code;
    union {
        unsigned narrow;
        unsigned long long wide;
    } value;
};

#define NVML_FUNCTIONS(X)                                                                          \
    X(Init_v2, (void))                                                                             \
    X(SystemGetDriverVersion, (char *, unsigned))                                                  \
    X(DeviceGetCount_v2, (unsigned *))                                                             \
    X(DeviceGetHandleByIndex_v2, (unsigned, nvml_handle *))                                        \
    X(DeviceGetUUID, (nvml_handle, char *, unsigned))                                              \
    X(DeviceGetName, (nvml_handle, char *, unsigned))                                              \
    X(DeviceGetPciInfo_v3, (nvml_handle, struct nvml_pci *))                                       \
    X(DeviceGetMemoryInfo, (nvml_handle, struct nvml_memory *))                                    \
    X(DeviceGetComputeMode, (nvml_handle, int *))                                                  \
    X(DeviceGetUtilizationRates, (nvml_handle, struct nvml_utilization *))                         \
    X(DeviceGetTotalEccErrors, (nvml_handle, int, int, unsigned long long *))                      \
    X(DeviceGetRemappedRows, (nvml_handle, unsigned *, unsigned *, unsigned *, unsigned *))        \
    X(DeviceGetGpuFabricInfo, (nvml_handle, struct nvml_fabric *))                                 \
    X(DeviceGetComputeRunningProcesses_v3, (nvml_handle, unsigned *, struct nvml_process *))       \
    X(DeviceGetMPSComputeRunningProcesses_v3, (nvml_handle, unsigned *, struct nvml_process *))    \
    X(DeviceGetMaxPcieLinkGeneration, (nvml_handle, unsigned *))                                   \
    X(DeviceGetMaxPcieLinkWidth, (nvml_handle, unsigned *))                                        \
    X(DeviceGetCurrPcieLinkGeneration, (nvml_handle, unsigned *))                                  \
    X(DeviceGetCurrPcieLinkWidth, (nvml_handle, unsigned *))                                       \
    X(DeviceGetPcieReplayCounter, (nvml_handle, unsigned *))                                       \
    X(DeviceGetNvLinkState, (nvml_handle, unsigned, int *))                                        \
    X(DeviceGetNvLinkErrorCounter, (nvml_handle, unsigned, int, unsigned long long *))             \
    X(DeviceGetFieldValues, (nvml_handle, int, struct nvml_field *))                               \
    X(DeviceGetEnforcedPowerLimit, (nvml_handle, unsigned *))                                      \
    X(DeviceGetPowerManagementDefaultLimit, (nvml_handle, unsigned *))                             \
    X(EventSetCreate, (nvml_events *))                                                             \
    X(DeviceRegisterEvents, (nvml_handle, unsigned long long, nvml_events))                        \
    X(EventSetWait_v2, (nvml_events, struct nvml_event *, unsigned))                               \
    X(DeviceGetHandleByUUID, (const char *, nvml_handle *))                                        \
    X(DeviceGetClockInfo, (nvml_handle, int, unsigned *))                                          \
    X(DeviceGetPowerUsage, (nvml_handle, unsigned *))                                              \
    X(DeviceGetTemperature, (nvml_handle, int, unsigned *))                                        \
    X(DeviceGetCurrentClocksEventReasons, (nvml_handle, unsigned long long *))                     \
    X(DeviceGetCurrentClocksThrottleReasons, (nvml_handle, unsigned long long *))                  \
    X(DeviceGetMigMode, (nvml_handle, unsigned *, unsigned *))                                     \
    X(DeviceGetMaxMigDeviceCount, (nvml_handle, unsigned *))                                       \
    X(DeviceGetMigDeviceHandleByIndex, (nvml_handle, unsigned, nvml_handle *))                     \
    X(DeviceGetGpuInstanceId, (nvml_handle, unsigned *))                                           \
    X(DeviceGetComputeInstanceId, (nvml_handle, unsigned *))

struct nvml {
#define X(name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    NVML_FUNCTIONS(X)
#undef X
};
extern struct nvml nvml;

#define NVML(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : NVML_NOT_FOUND)

/* Loads and initialises the library; returns NVML's code. */
int nvml_open(void);
