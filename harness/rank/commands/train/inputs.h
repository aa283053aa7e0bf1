/* Everything that can be found wrong before training starts. Collective, and it writes nothing but
 * temporary files. */
#pragma once

#include "rank/commands/train/data.h"

struct inputs {
    struct train_task task; /* but for the micro-batch */
    int first_step;         /* how many the checkpoint has done */
    uint64_t eval_tokens;   /* that get a loss */
    uint64_t saved_tokens;  /* in the data that the checkpoint was trained on */
    uint64_t identity;      /* of the checkpoint, before it was first read */
    struct language language;
    struct data data, eval;
    struct token_list prompt; /* of --sample */
    struct guard scratch;

    /* Where a resumed run's --data is to be read as the checkpoint's was. */
    bool keeps_layout;
    struct token_layout kept_layout;
};

/* Not collective. Refuses options that make no sense together. */
enum status inputs_check_options(const struct train_options *options);
/* After placement. Reads the checkpoint's header and settles the tokenizer, the model and the
 * recipe. */
enum status inputs_resolve(struct job_start *start, struct inputs *inputs);
/* Reads all that will be used: every token, and a checkpoint against its checksums. */
enum status inputs_scan(struct job_start *start, struct inputs *inputs);
/* Once the workers have loaded the checkpoint: fails unless it is still the one that was resolved.
 * --init takes no lock, and some file systems have none. */
enum status inputs_confirm(const struct job_start *start, const struct inputs *inputs);

/* These are not collective. The first gives the folder that the weights come from, or NULL. */
const char *inputs_saved_folder(const struct train_options *options);
void inputs_warn_of_change(struct job_start *start, const char *what, double before, double now);
/* For rank 0: warns of what can run, but probably is not what the user meant. */
void inputs_warn_of_doubts(struct job_start *start, const struct inputs *inputs);
void inputs_free(struct inputs *inputs);
