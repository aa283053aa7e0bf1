/* GPUs' error counters, Xids and links, over the length of a test. A helper process follows them
 * through NVML, since Xids reach only a process that is listening when they happen. */
#pragma once

#include <sys/types.h>

#include "shared/machine/probe.h"

enum gpu_counter {
    COUNTER_ECC_UNCORRECTED,
    COUNTER_ECC_CORRECTED,
    COUNTER_NVLINK_RECOVERIES,
    COUNTER_NVLINK_ERRORS,
    COUNTER_PCIE_REPLAYS,
    COUNTER_NVLINK_REPLAYS,
    GPU_COUNTERS
};
enum { XIDS_MAX = 16 };

struct watched_gpu {
    bool found, lost, hears_xids;
    int64_t rises[GPU_COUNTERS];   /* since the watch began; -1 if the GPU has no such counter */
    int xid_count, xids[XIDS_MAX]; /* the distinct ones */
    unsigned generation, width;    /* the most that its PCIe link was seen to run at */
    int nvlinks;                   /* active at the last look; -1 if it has none to ask about */
    unsigned limit_milliwatts, default_milliwatts;
};

struct watch_state {
    int error;                         /* NVML's code if it could not be used */
    struct watched_gpu gpus[GPUS_MAX]; /* in the order that they were named */
};

struct watch {
    pid_t pid; /* 0 if it is not running */
    int socket;
};

/* `uuids` ends with NULL. */
enum status watch_start(struct watch *watch, const char *const *uuids);
/* A watch that fails is stopped, and leaves *state as it was. */
enum status watch_ask(struct watch *watch, double seconds, struct watch_state *state);
void watch_stop(struct watch *watch);

/* The helper's side: answers each byte with a watch_state, until the socket closes. */
void watch_serve(int socket, char *const *uuids, int count);
