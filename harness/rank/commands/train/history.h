/* What a training run has done so far, and its part in the report. Only rank 0 keeps it. */
#pragma once

#include "rank/commands/train/inputs.h"
#include "rank/record/record.h"

struct history {
    const struct train_options *options;
    const struct inputs *inputs;
    float *losses;
    int loss_count;
    struct chunk {
        double tokens, seconds;
    } * chunks;
    int chunk_count;
    struct evaluation {
        int step;
        double loss;
    } * evaluations;
    int evaluation_count;
    struct token_list sample; /* the continuation alone */
    bool sampled;
    double eval_loss;       /* after the last step; NaN until there is one */
    int checkpoint_step;    /* -1 until there is one */
    const char *stopped_by; /* a signal's name, or NULL */
};

void history_add_losses(struct history *history, const struct step_losses *losses);
void history_add_chunk(struct history *history, double tokens, double seconds);
void history_add_evaluation(struct history *history, int step, double loss);
/* Makes the result's samples anew. However long the run, there are at most a few dozen. */
void history_make_samples(const struct history *history, struct result *result);
/* Adds "training". */
void history_report(const struct history *history, const struct measurement *measurement,
                    cJSON *report);
void history_free(struct history *history);
