/* What CUDA's error codes mean to someone who wants to use the GPU. */
#include <stdlib.h>
#include <string.h>

#include "rank/doctor/diagnosis.h"
#include "shared/machine/system.h"

#define MPS_RESTART                                                                                \
    "read the logs in $CUDA_MPS_LOG_DIRECTORY, then: echo quit | nvidia-cuda-mps-control"
#define NEWER_DRIVER                                                                               \
    "install a newer driver (CUDA 12 needs 525, CUDA 13 needs 580), or rebuild with an older "     \
    "toolkit"
#define REBUILD "cmake -S . -B build -DCMAKE_CUDA_ARCHITECTURES=native && cmake --build build"

static const struct code {
    int first, last;
    const char *cause, *meaning, *fix;
    const char *fix_in_container; /* NULL if it is the same */
} codes[] = {
    {2, 2, "out-of-memory", "its memory is taken",
     "find the holder with: sudo fuser -v /dev/nvidia*  (it may be in another container)"},
    {36, 36, "driver-too-old", "the driver lacks a call that this CUDA runtime makes",
     NEWER_DRIVER},
    {46, 46, "gpu-busy", "it is held by another process or closed to compute work",
     "nvidia-smi -q -d COMPUTE,PIDS"},
    {98, 98, "no-kernel-image", "this build has no code for it", REBUILD},
    {209, 209, "no-kernel-image", "this build has no code for it", REBUILD},
    {214, 214, "ecc", "its memory has an uncorrectable error",
     "drain the node, then: sudo nvidia-smi --gpu-reset; replace the GPU if it recurs"},
    {220, 220, "nvlink", "an NVLink has an uncorrectable error",
     "nvidia-smi nvlink -e; then drain the node and: sudo nvidia-smi --gpu-reset"},
    {221, 223, "ptx", "it needs PTX compiled, which this driver cannot or may not do",
     "unset CUDA_DISABLE_PTX_JIT, or build for this GPU: " REBUILD},
    {226, 226, "contained-fault", "the GPU contained a hardware fault",
     "sudo dmesg | grep Xid; then drain the node and: sudo nvidia-smi --gpu-reset"},
    {802, 802, "fabric-manager", "the NVSwitch fabric is not up",
     "sudo systemctl restart nvidia-fabricmanager  (its version must equal the driver's)",
     "Fabric Manager runs on the host, not in this container: have the node's administrator start "
     "nvidia-fabricmanager, in the driver's version (with the GPU Operator, restart the node's "
     "driver pod); then restart the container"},
    {804, 804, "forward-compatibility",
     "a forward-compatibility libcuda is loaded, and this GPU does not support that",
     "remove the cuda/compat directory from LD_LIBRARY_PATH and /etc/ld.so.conf.d, then: sudo "
     "ldconfig",
     "remove the image's cuda/compat directory from LD_LIBRARY_PATH and /etc/ld.so.conf.d and run "
     "ldconfig, or use an image whose CUDA the host's driver supports"},
    {805, 806, "mps", "the MPS daemon or server cannot be reached", MPS_RESTART,
     "to use the host's daemon, run the container as the daemon's user, with --ipc=host and "
     "$CUDA_MPS_PIPE_DIRECTORY (default /tmp/nvidia-mps) mounted; to run without MPS: export "
     "CUDA_MPS_PIPE_DIRECTORY=/nonexistent"},
    {807, 807, "mps", "the MPS server is not ready; after a fault it waits for its clients to exit",
     "echo ps | nvidia-cuda-mps-control  lists the clients to end"},
    {808, 809, "mps", "the MPS server has no room for another client",
     "run fewer clients, or: export CUDA_DEVICE_MAX_CONNECTIONS=1"},
    {810, 810, "mps", "the MPS server ended this client", MPS_RESTART,
     "read the daemon's logs where it runs, which may be the host; then restart the container"},
    {811, 811, "mps", "MPS does not run kernels that launch kernels",
     "run without MPS: export CUDA_MPS_PIPE_DIRECTORY=/nonexistent"},
};

int cuda_code_in(const char *message)
{
    static const char lead[] = "(CUDA error ";
    const char *found = strstr(message, lead);
    return found ? (int)strtol(found + strlen(lead), NULL, 10) : 0;
}

static const struct code *find_code(int code)
{
    for (int i = 0; i < COUNT_OF(codes); i++)
        if (code >= codes[i].first && code <= codes[i].last)
            return &codes[i];
    return NULL;
}

const char *cuda_code_fix(int code)
{
    const struct code *known = find_code(code);
    if (!known)
        return "nvidia-smi; sudo dmesg | grep NVRM";
    return known->fix_in_container && system_in_container() ? known->fix_in_container : known->fix;
}

void diagnose_code(int code, const char *where, const char *text, struct findings *findings)
{
    const struct code *known = find_code(code);
    const char *colon = *where ? ": " : "";
    if (known)
        findings_add(findings, SEVERITY_ERROR, known->cause, cuda_code_fix(code),
                     "%s%s%s (CUDA error %d)", where, colon, known->meaning, code);
    else
        findings_add(findings, SEVERITY_ERROR, "cuda-error", cuda_code_fix(code),
                     cuda_code_in(text) ? "%s%s%s" : "%s%s%s (CUDA error %d)", where, colon, text,
                     code);
}
