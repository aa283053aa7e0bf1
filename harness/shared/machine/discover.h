/* What one process can find out about the GPUs that it may use. It asks twice, each time in a
 * helper process: the probe is CUDA's list of GPUs (probe.h), and the survey is NVML's (survey.h).
 */
#pragma once

#include "shared/base/process.h"
#include "shared/machine/libraries.h"
#include "shared/machine/visible.h"

enum backend { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU };

enum helper_end {
    HELPER_REPLIED,
    HELPER_NOT_BUILT,
    HELPER_UNLOADABLE,
    HELPER_CRASHED,
    HELPER_HUNG
};

/* How a helper process ended. The detail is a missing library's name, or the cause of a crash. */
struct helper_result {
    enum helper_end end;
    bool signalled; /* it seems to have crashed or hung, but was killed or stopped from outside */
    char detail[512];
};

struct discovery {
    double timeout_seconds;                /* that each helper had */
    enum backend backend;                  /* whose worker was asked */
    struct helper_result probed, surveyed; /* how their helpers ended */
    struct probe probe; /* with free memory and MIG names filled in from the survey */
    struct survey survey;

    const char *list_name; /* "CUDA_VISIBLE_DEVICES" or "--devices"; NULL if there is no list */
    char list_text[VISIBLE_TEXT_MAX];
    struct visible_list list;
    char library_path[LIBRARY_PATH_MAX];
};

/* Only notes which visible list applies. The caller frees it. */
struct discovery *discover_list(const char *devices);
/* `devices` is an expanded --devices, or "". Each helper gets `seconds`. The caller frees it. */
struct discovery *discover_cuda(const char *devices, double seconds);
/* For commands that only place: where the CUDA worker cannot run, NVML and the list will do. */
void discover_without_cuda(struct discovery *discovery);
/* Asks the CPU worker. Fails if that cannot run. */
enum status discover_cpu(double seconds, struct discovery *discovery);
struct helper_result discover_survey(double seconds, struct survey *survey);

/* True if the visible list is the user's --devices, and not CUDA_VISIBLE_DEVICES. */
bool discovery_list_is_option(const struct discovery *discovery);
/* True if the node shows any sign of an NVIDIA GPU, usable or not. */
bool discovery_has_hardware(const struct discovery *discovery);
const struct installed_gpu *survey_find(const struct survey *survey, const char *uuid);
/* What may be allocated on the GPU now. `known` is its entry in a survey, or NULL. */
uint64_t gpu_free_bytes(const struct gpu *gpu, const struct installed_gpu *known);

void worker_path(enum backend backend, char *path, size_t size);
/* What every worker starts from: libraries found, and out of reach of any MPS daemon. */
struct environment worker_environment(const struct discovery *discovery);

/* Runs a helper that writes its reply, a struct of `bytes`, to descriptor 3. If it writes none,
 * *reply is zeroed. */
struct helper_result run_helper(const char *const *argv, const struct environment *environment,
                                double seconds, void *reply, size_t bytes);
