/* How far results move from run to run when nothing has changed. All of it is in logarithms, where
 * a ratio is a difference. docs/comparing.md gives the model. */
#pragma once

#include <stdbool.h>

/* One result in one run. A busy neighbour only ever slows a round, so the best round moves far less
 * from run to run than the median does, and noise is judged by it. */
struct reading {
    double level; /* its value */
    double best;  /* its best round */
    double lead;  /* of that round over the next best */
};

/* Results are alike in noise if they do the same work, or have the same mode and ranks. */
enum { FAMILY_WORK, FAMILY_SETTING, FAMILY_KINDS };

/* A result that has a rate both in the current run and in baselines. */
struct subject {
    char *families[FAMILY_KINDS];
    struct reading *baselines, current;
    int count; /* of baselines; at least one */

    /* What noise_estimate finds. */
    double centre;      /* of the baselines' values */
    double best_centre; /* and of their best rounds */
    double margin;      /* noise can move a best round this far from best_centre */
};

/* `deviation` is the standard deviation between runs. It is used for results with one baseline, or
 * with `given`, for all. The margins allow for the number of subjects. */
void noise_estimate(struct subject *subjects, int count, double deviation, bool given);
