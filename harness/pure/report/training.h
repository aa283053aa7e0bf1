/* The "training" object that gpubench train adds to its report: the model, the losses, the sample.
 * It may be NULL, or lack any member. */
#pragma once

#include "shared/base/json.h"

/* The name that the model came with, or else that of its shape. */
const char *training_model_name(const cJSON *training);
/* As text_make_printable, but tabs stay too: a model that has read code writes them. */
void sample_make_printable(char *text);

struct loss_point {
    long long step;
    double loss; /* NaN if it was NaN or infinite */
};

/* In order of steps. */
struct loss_curve {
    struct loss_point *points;
    int count;
};

/* The caller frees the points. A report without "evaluations" gives its final one, if any. */
struct loss_curve training_losses(const cJSON *training);
struct loss_curve training_evaluations(const cJSON *training);

/* Neighbouring points of a curve, summed up. */
struct loss_span {
    long long first_step, last_step;
    int count, missing;           /* its points, and those of them that are NaN */
    double mean, lowest, highest; /* of the others; NaN if there are none */
};

/* The span that starts at point `first`. Spans end at multiples of `width` steps, so a width of 10
 * gives steps 1-10, 11-20 and so on. The next one starts at first + count. */
struct loss_span loss_span_at(struct loss_curve curve, int first, long long width);
/* The least of 1, 2, 5, 10, 20 ... that cuts so many steps into at most `most` spans. */
long long loss_span_width(long long steps, int most);
