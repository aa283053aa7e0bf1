#include <cublasLt.h>
#include <dlfcn.h>

#include "lane/backend/comm.h"
#include "lane/backend/cuda/runtime.h"
#include "shared/base/text.h"

cudaError_t cuda_describe(int ordinal, struct gpu *gpu)
{
    struct cudaDeviceProp properties;
    int mode = 0;
    cudaError_t code = cudaGetDeviceProperties(&properties, ordinal);
    if (code == cudaSuccess)
        code = cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, ordinal);
    if (code != cudaSuccess)
        return code;
    *gpu = (struct gpu){
        .memory_bytes = properties.totalGlobalMem,
        .free_bytes = 0, /* asking would cost a context; the rank fills it in */
        .cache_bytes = (uint64_t)properties.l2CacheSize,
        .processors = properties.multiProcessorCount,
        .capability = 10 * properties.major + properties.minor,
        .compute_mode = (enum compute_mode)mode,
        .integrated = properties.integrated,
    };
    /* Only limits are worked out from these, so a driver that does not tell is no error. */
    int memory_kilohertz = 0;
    if (cudaDeviceGetAttribute(&gpu->kilohertz, cudaDevAttrClockRate, ordinal) != cudaSuccess ||
        cudaDeviceGetAttribute(&memory_kilohertz, cudaDevAttrMemoryClockRate, ordinal) !=
            cudaSuccess)
        cudaGetLastError();
    gpu->memory_bytes_per_second = 2e3 * memory_kilohertz * properties.memoryBusWidth / 8;
    TEXT_SET(gpu->name, "%s", properties.name);
    TEXT_SET(gpu->pci, "%04x:%02x:%02x.0", properties.pciDomainID, properties.pciBusID,
             properties.pciDeviceID);
    /* The runtime gives bare bytes. The rank corrects the prefix of a MIG device from NVML. */
    TEXT_SET(gpu->uuid, "GPU-");
    text_append_uuid(gpu->uuid, sizeof gpu->uuid, properties.uuid.bytes);
    return cudaSuccess;
}

static void add_libraries(struct probe *probe)
{
    char version[32];
    int code = probe->driver_version;
    TEXT_SET(version, "%d.%d", code / 1000, code % 1000 / 10);
    /* The runtime has loaded the driver privately; make its symbols visible. */
    dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    probe_add_library(probe, "cuda_driver", version, "cuInit");

    code = probe->runtime_version;
    TEXT_SET(version, "%d.%d", code / 1000, code % 1000 / 10);
    probe_add_library(probe, "cuda", version, "cudaGetDeviceCount");

    code = (int)cublasLtGetVersion();
    TEXT_SET(version, "%d.%d.%d", code / 10000, code % 10000 / 100, code % 100);
    probe_add_library(probe, "cublaslt", version, "cublasLtMatmul");

    code = probe->nccl_version = comm_version();
    TEXT_SET(version, "%d.%d.%d", code / 10000, code % 10000 / 100, code % 100);
    probe_add_library(probe, "nccl", version, "ncclGetVersion");
}

void backend_probe(struct probe *probe)
{
    int count = 0;
    cudaError_t code = cudaGetDeviceCount(&count);
    for (; code == cudaSuccess && probe->gpu_count < count && probe->gpu_count < GPUS_MAX;
         probe->gpu_count++)
        code = cuda_describe(probe->gpu_count, &probe->gpus[probe->gpu_count]);
    if (code != cudaSuccess) {
        probe->gpu_count = 0;
        probe->error = (int)code;
        TEXT_SET(probe->error_text, "%s", cudaGetErrorString(code));
    }
    cudaDriverGetVersion(&probe->driver_version);
    if (cudaRuntimeGetVersion(&probe->runtime_version) != cudaSuccess)
        probe->runtime_version = CUDART_VERSION;
    add_libraries(probe);
}
