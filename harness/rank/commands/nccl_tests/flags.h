/* nccl-tests' flags and variables. A function that fails gives one of their exit statuses, and sets
 * failure_text(). */
#pragma once

#include <stdio.h>

#include "shared/protocol/workload.h"

enum dropin_status {
    DROPIN_OK = 0,
    DROPIN_INTERNAL = 1,
    DROPIN_CUDA = 2,
    DROPIN_NCCL = 3,
    DROPIN_TIMEOUT = 4,
    DROPIN_CANNOT = 5, /* not implemented, or too few GPUs */
    DROPIN_USAGE = 6,
    DROPIN_FAILED = 7, /* wrong data, or below NCCL_TESTS_MIN_BW */
    DROPIN_BAD_SIZE = 255,
};

enum average { AVERAGE_FIRST, AVERAGE_MEAN, AVERAGE_LEAST, AVERAGE_MOST };
enum { ALL = -1, DROPIN_TYPES = 12 };

struct dropin_type {
    const char *name;
    enum dtype dtype;
};
extern const struct dropin_type dropin_types[DROPIN_TYPES];

struct flags {
    int threads, gpus;
    uint64_t least_bytes, most_bytes, step_bytes;
    int factor, iterations, fused, warm_ups, cycles, checks;
    int op, type, root; /* or ALL; a type is an index in dropin_types */
    int blocking, timeout_seconds, graph_launches, average, registration;
    int cta_policy; /* -1 if it was not given */
    int parallel_init, timestamps;
    const char *json_path;
    bool help;

    /* From the environment. */
    bool on_cpu;
    int first_device;       /* -1 to go by the local rank */
    double least_bandwidth; /* NaN if it is not checked */
};

enum dropin_status flags_parse(char **words, struct flags *flags);
void flags_print_help(const char *program);
/* The group that NCCL_TESTS_SPLIT or NCCL_TESTS_SPLIT_MASK puts the MPI rank in. */
enum dropin_status flags_colour(int rank, int *colour);
