/* The probe: the devices and libraries that a worker's backend sees. A short-lived worker takes it,
 * because a broken driver may crash or hang whoever loads it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shared/base/failure.h"

enum { GPUS_MAX = 64, UUID_MAX = 48, GPU_NAME_MAX = 96, PCI_MAX = 20, LIBRARIES_MAX = 6 };

enum { CUDA_UNAVAILABLE = 46, CUDA_NO_DEVICE = 100 };

/* As CUDA and NVML number them. */
enum compute_mode { COMPUTE_DEFAULT = 0, COMPUTE_PROHIBITED = 2, COMPUTE_EXCLUSIVE = 3 };

struct gpu {
    char uuid[UUID_MAX]; /* "GPU-..." or "MIG-..." */
    char name[GPU_NAME_MAX];
    char pci[PCI_MAX];          /* "0000:3b:00.0" */
    char serial[32], vbios[32]; /* of its board; "" if NVML does not give them */
    uint64_t memory_bytes, free_bytes, cache_bytes;
    int processors, kilohertz;
    double memory_bytes_per_second;  /* at most; 0 if unknown, as for the link */
    int link_generation, link_width; /* the most that PCIe can do here */
    int nvlinks;                     /* that are active */
    char nvlink_domain[UUID_MAX];    /* GPUs with the same one are joined across nodes; or "" */
    int capability;                  /* 90 for 9.0 */
    enum compute_mode compute_mode;
    bool integrated; /* its memory is the host's, as in a DGX Spark or a Jetson */
};

struct library {
    char name[16], version[96], path[256];
};

/* What came of running a kernel on one device. */
struct device_check {
    enum status status;
    struct failure failure;
    char text[400];
};

struct probe {
    int error; /* the CUDA runtime's code, if it could not list the devices */
    char error_text[160];
    int driver_version, runtime_version; /* 13000 for 13.0; a driver of 0 is none */
    int nccl_version;                    /* 22809 for 2.28.9; 0 on the CPU */
    int gpu_count;
    struct gpu gpus[GPUS_MAX]; /* the visible ones, by ordinal */
    int library_count;
    struct library libraries[LIBRARIES_MAX];
};
