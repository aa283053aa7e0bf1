/* Watching how this process's descendants use the GPUs in CUDA_VISIBLE_DEVICES. It samples, so it
 * can miss a use, or a peak of memory, that lasts only milliseconds. */
#pragma once

#include "shared/machine/nvml.h"
#include "shared/machine/survey.h"
#include "shared/program/copy.h"

/* Signs that the copy is on a GPU, the surest first. */
enum {
    LISTED, /* NVML lists one of its processes */
    /* The GPU's used memory has risen. In a container NVML may give the host's process ids, and a
     * copy may have its work done by a process that is not its own, as `docker run` does. */
    RISEN,
    ATTACHED, /* the MPS daemon has listed one of its processes */
    SIGNS
};

struct presence {
    bool seen;
    double came, left; /* the look before it was first seen, and the one after it was last seen */
};

struct gpu_watch {
    const char *mps_pipes; /* NULL without MPS */
    int sharers, count;
    nvml_handle gpus[GPUS_MAX];
    uint64_t used_before[GPUS_MAX];

    struct gpu_use seen;
    uint64_t risen_bytes; /* the most that a GPU's used memory rose by */
    struct presence by[SIGNS];
    double last_look;
};

/* Before the copy starts. */
void gpu_watch_open(struct gpu_watch *watch, const struct copy_order *order, const char *mps_pipes);
void gpu_watch_look(struct gpu_watch *watch);
/* `end` is when the copy ended. */
struct gpu_use gpu_watch_result(const struct gpu_watch *watch, double end);
