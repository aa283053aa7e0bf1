/* Watching how this process's descendants use the GPUs in CUDA_VISIBLE_DEVICES. It samples, so it
 * can miss a use, or a peak of memory, that lasts only milliseconds. */
#pragma once

#include "shared/machine/nvml.h"
#include "shared/machine/survey.h"
#include "shared/program/copy.h"

struct gpu_watch {
    const char *mps_pipes; /* NULL without MPS */
    int sharers, count;
    nvml_handle gpus[GPUS_MAX];
    uint64_t used_before[GPUS_MAX];

    struct gpu_use seen;
    uint64_t risen_bytes; /* the most that a GPU's used memory rose by */
    /* The latest look before it was first on a GPU, and the first one after it had left for good.
     */
    double came, left;
    double last_look;
    bool was_listed; /* by NVML, under one of its own process ids */
};

/* Before the copy starts. */
void gpu_watch_open(struct gpu_watch *watch, const struct copy_order *order, const char *mps_pipes);
void gpu_watch_look(struct gpu_watch *watch);
/* `end` is when the copy ended. */
struct gpu_use gpu_watch_result(const struct gpu_watch *watch, double end);
