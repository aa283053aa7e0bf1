/* Everything that can be found wrong before training starts. Collective, and it writes nothing. */
#pragma once

#include "rank/launch/job_start.h"

struct inputs {
    struct train_task task; /* but for the micro-batch */
    int first_step;         /* how many the checkpoint has done */
    uint64_t eval_tokens;   /* that get a loss */
    uint64_t saved_tokens;  /* in the data that the checkpoint was trained on */
    uint64_t identity;      /* of the checkpoint, before it was first read */
};

/* Not collective. Refuses options that make no sense together. */
enum status inputs_check_options(const struct train_options *options);
/* After placement. Reads the checkpoint's header and settles the model and the recipe. */
enum status inputs_resolve(struct job_start *start, struct inputs *inputs);
/* Reads all that will be used: every token, and a checkpoint against its checksums. */
enum status inputs_scan(struct job_start *start, struct inputs *inputs);
/* Once the workers have loaded the checkpoint: fails unless it is still the one that was resolved.
 * --init takes no lock, and some file systems have none. */
enum status inputs_confirm(const struct job_start *start, const struct inputs *inputs);
