/* The buffers that a replica takes, so that ranks can tell beforehand whether it fits. */
#pragma once

#include "shared/gpt2/gpt.h"

/* A replica keeps figures for this many of its latest steps. */
enum { STEPS_KEPT = 64 };
/* What it tells the others at a check: its checksum, its health, and two figures for each step. */
enum { CHECK_ROW_FLOATS = 6 + 2 * STEPS_KEPT };

/* A store is one device buffer. kernels/transformer.h explains the letters of the shapes. */
enum store {
    /* One each, as long as the array of all weights. */
    STORE_WEIGHTS,
    STORE_MEANS,
    STORE_VARIANCES,
    STORE_GRADIENTS,
    STORE_NARROW_WEIGHTS, /* the weights in bf16; absent in f32 */
    /* One for each layer norm: two for each layer, and a last one. */
    STORE_RESIDUAL, /* (N, C): the norm's input */
    STORE_NORMED,   /* (N, C): its output */
    STORE_MOMENTS,  /* (N, 2) */
    /* One for each layer. */
    STORE_QKV,           /* (N, 3C) */
    STORE_PROBABILITIES, /* (B H, T, Tp); only for unfused attention */
    STORE_LOG_SUMS,      /* (B H, Ta); only for fused attention */
    STORE_ATTENDED,      /* (N, C) */
    STORE_EXPANDED,      /* (N, 4C): before GELU */
    STORE_ACTIVATED,     /* (N, 4C): after it */
    /* One. */
    STORE_LOGITS,     /* (N, V): the logits, and then their gradient */
    STORE_D_RESIDUAL, /* (N, C) */
    STORE_D_BRANCH,   /* (N, C): the gradient of NORMED or ATTENDED */
    STORE_D_WIDE,     /* (N, 4C) or (N, 3C): the gradient of ACTIVATED, EXPANDED or QKV */
    STORE_D_SCORES,   /* (B H, T, Tp); only for unfused attention */
    STORE_ROW_MEANS,  /* (B H, Ta); only for fused attention */
    STORE_TOKENS,     /* (T + 1, B) */
    STORE_LOSSES,     /* (N) */
    STORE_PARTIALS,   /* (PARTIAL_SUMS) */
    STORE_WORKSPACE,  /* cuBLASLt's */
    STORE_COUNT
};

/* Bytes are doubles, since the model that a user asks for may need more than 2^64. */
struct store_size {
    double bytes; /* of each, a multiple of 256 */
    int copies;
};

/* While the attention is still auto, the stores of both its paths are there. */
struct store_size gpt_store_size(const struct train_task *task, enum dtype dtype, enum store store);
/* The most at any time, whichever path of attention the lane chooses. */
double gpt_device_bytes(const struct train_task *task, enum dtype dtype, int lanes);
/* Beside that, on the host. `staged` if gradients pass through it on their way to the ranks. */
double gpt_host_bytes(const struct train_task *task, enum dtype dtype, int lanes, bool staged);
