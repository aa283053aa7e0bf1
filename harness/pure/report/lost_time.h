/* Where a step of training loses time against perfect scaling. */
#pragma once

#include "pure/report/view.h"

enum lost_part { LOST_COMPUTE, LOST_COMMUNICATION, LOST_WAITING, LOST_UNEXPLAINED, LOST_PARTS };

struct lost_time {
    double step_seconds;  /* a batch's tokens over the result's rate */
    double ideal_seconds; /* the same at 100% efficiency */
    /* These add up to the difference. A part that beats the ideal is negative. The rate is a median
     * and the parts of a step are means, so some time is always unexplained. */
    double seconds[LOST_PARTS];

    /* Reasons to doubt those parts. */
    double variation;      /* between rounds: the result's or its baseline's, whichever is more */
    bool noisy;            /* by that */
    bool shared;           /* ranks take turns on GPUs or cores */
    bool much_unexplained; /* enough to put the other parts in another order */
};

/* As the result has it in "step", for any part but LOST_UNEXPLAINED. */
double step_part_seconds(const struct row *row, enum lost_part part);
/* A measured result of training. */
bool row_has_step(const struct row *row);
/* Such a result, with more GPUs or cores than its baseline. */
bool row_has_lost_time(const struct row *row);
struct lost_time lost_time_of(const struct row *row);

/* The train workload is all that the run measured. The train command's report is not one. */
bool is_training_study(const struct view *view);
