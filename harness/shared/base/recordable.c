#include "shared/base/recordable.h"

#include <string.h>

#include "shared/base/status.h"
#include "shared/base/text.h"

/* The variables that a report may record: by whole name, or for NCCL's many settings by prefix. */
static const char *const allowed_names[] = {"CUDA_VISIBLE_DEVICES",
                                            "CUDA_DEVICE_ORDER",
                                            "CUDA_DEVICE_MAX_CONNECTIONS",
                                            "CUDA_LAUNCH_BLOCKING",
                                            "CUDA_MODULE_LOADING",
                                            "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
                                            "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT",
                                            "CUDA_MPS_CLIENT_PRIORITY",
                                            "NVIDIA_VISIBLE_DEVICES",
                                            "NVIDIA_TF32_OVERRIDE",
                                            "CUBLAS_EMULATE_SINGLE_PRECISION",
                                            "CUBLAS_EMULATE_DOUBLE_PRECISION",
                                            "CUBLAS_EMULATION_STRATEGY",
                                            "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT",
                                            "OPENBLAS_CORETYPE",
                                            "OMPI_MCA_pml",
                                            "OMPI_MCA_btl",
                                            "OMPI_MCA_coll",
                                            "UCX_NET_DEVICES",
                                            "UCX_TLS",
                                            "SLURM_JOB_ID",
                                            "PBS_JOBID",
                                            "NCCL_ALGO",
                                            "NCCL_PROTO",
                                            "NCCL_DEBUG",
                                            "NCCL_NET",
                                            "NCCL_BUFFSIZE",
                                            "NCCL_NTHREADS",
                                            "NCCL_CROSS_NIC",
                                            "NCCL_TOPO_FILE",
                                            "NCCL_NET_PLUGIN",
                                            "NCCL_COLLNET_ENABLE",
                                            "NCCL_CTA_POLICY",
                                            "NCCL_WIN_ENABLE",
                                            NULL};
static const char *const allowed_prefixes[] = {
    "NCCL_IB_",  "NCCL_P2P_", "NCCL_SHM_", "NCCL_SOCKET_", "NCCL_NET_GDR_", "NCCL_NVLS_",
    "NCCL_PXN_", "NCCL_MIN_", "NCCL_MAX_", "NCCL_CUMEM_",  "NCCL_MNNVL_"};
static const char *const secret_words[] = {"TOKEN", "SECRET", "PASS", "KEY", "AUTH", "CRED"};

bool variable_is_recordable(const char *name)
{
    if (text_index(allowed_names, name) >= 0)
        return true;
    for (int i = 0; i < COUNT_OF(secret_words); i++)
        if (strcasestr(name, secret_words[i]))
            return false;
    for (int i = 0; i < COUNT_OF(allowed_prefixes); i++)
        if (text_starts(name, allowed_prefixes[i]))
            return true;
    return false;
}
