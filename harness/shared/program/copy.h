/* One run of one copy of a user's program. The rank starts `gpubench-helper copy`, with the copy's
 * environment, and they talk over a socket:
 *
 *     rank: struct copy_order    helper: a byte, when it is ready
 *     rank: a byte, to start     helper: struct copy_reply, when the copy has ended
 *
 * If the socket closes early, the helper ends the copy and all its descendants. */
#pragma once

#include <limits.h>
#include <sched.h>
#include <stdint.h>

#include "shared/program/metric.h"

struct copy_order {
    char run_directory[128];
    char folder[PATH_MAX]; /* to run in; "" for the current one */
    cpu_set_t cpus;        /* empty: stay put */
    int numa_node;
    double timeout_seconds;
    char metric[METRIC_PATTERN_MAX]; /* "" for none */
    bool under_mps;
    bool watched; /* find out how it uses its GPUs, which slows it a little */
    bool has_nvml;
    int sharers; /* the copies on its GPU, itself included */
};

/* Of two that go wrong in one run, the later one here says more about the cause. */
enum copy_ending {
    COPY_ABSENT, /* the rank has no copy of its own in this mode */
    COPY_SUCCEEDED,
    COPY_BAD_METRIC,
    COPY_TIMED_OUT,
    COPY_FAILED,
    COPY_OUT_OF_MEMORY, /* it failed, and its output says so */
    COPY_NOT_STARTED,
};

/* What was seen of a watched copy. */
struct gpu_use {
    bool known; /* NVML would have shown any use */
    bool used, attached_by_daemon, attached_by_nvml;
    uint64_t bytes;      /* the most on any one GPU; 0 if unknown */
    double held_seconds; /* if used: from first to last seen on a GPU */
};

struct copy_reply {
    enum copy_ending ending;
    bool helper_lost;  /* set by the rank: the program is not at fault */
    double start, end; /* on the node's clock */
    double printed;    /* by --metric */
    uint64_t host_bytes;
    struct gpu_use gpu;
    char what[320];    /* unless it succeeded: "exited with status 3" */
    char output[1400]; /* likewise: its last lines, under a heading */
};

/* The helper's side. `words` are the command. */
void copy_serve(int socket, char **words);
