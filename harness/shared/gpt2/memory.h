/* The buffers that a replica takes, so that ranks can tell beforehand whether it fits. */
#pragma once

#include "shared/gpt2/gpt.h"

/* A replica keeps figures for this many of its latest steps. */
enum { STEPS_KEPT = 64 };
/* What it tells the others at a check: its checksum, its health, and two figures for each step. */
enum { CHECK_ROW_FLOATS = 6 + 2 * STEPS_KEPT };

enum store {
    STORE_WEIGHTS,
    STORE_MEANS,
    STORE_VARIANCES,
    STORE_GRADIENTS,
    STORE_NARROW_WEIGHTS, /* bf16 only */
    /* Two for each layer, and a last one. */
    STORE_RESIDUAL,
    STORE_NORMED,
    STORE_MOMENTS,
    /* One for each layer. */
    STORE_QKV,
    STORE_PROBABILITIES,
    STORE_ATTENDED,
    STORE_EXPANDED,
    STORE_ACTIVATED,
    /* One. */
    STORE_LOGITS,
    STORE_D_RESIDUAL,
    STORE_D_BRANCH,
    STORE_D_WIDE,
    STORE_D_SCORES,
    STORE_TOKENS,
    STORE_LOSSES,
    STORE_PARTIALS,
    STORE_WORKSPACE,
    STORE_COUNT
};

/* As doubles, since a wish can be past 2^64. */
struct store_size {
    double bytes; /* of each, a multiple of 256 */
    int copies;
};

struct store_size gpt_store_size(const struct train_task *task, enum dtype dtype, enum store store);
double gpt_device_bytes(const struct train_task *task, enum dtype dtype, int lanes);
/* Beside that, on the host. `staged` if gradients pass through it on their way to the ranks. */
double gpt_host_bytes(const struct train_task *task, int lanes, bool staged);
