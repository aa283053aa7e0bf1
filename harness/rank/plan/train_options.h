/* The options of train, and of run's train workload. Plain data, as all options are. */
#pragma once

#include <limits.h>

#include "shared/gpt2/gpt.h"

extern const char *const train_dtype_names[];

enum { PROMPT_BYTES_MAX = 4096 };

struct train_options {
    int preset;             /* 0 for auto, then gpt_preset_names */
    struct gpt_shape shape; /* 0 where it was not given */
    int batch, micro_batch;
    int attention; /* an enum attention_path */
    uint64_t bucket_bytes;

    /* The command's alone. */
    struct recipe recipe;
    int dtype; /* in train_dtype_names */
    int mode, format, checkpoint_every, eval_every, sample_tokens;
    char data[PATH_MAX], eval[PATH_MAX], init[PATH_MAX], tokenizer[PATH_MAX], checkpoint[PATH_MAX];
    char sample[PROMPT_BYTES_MAX];
    bool resume;
    bool curves; /* of report --curves */
};
