/* How far results move from run to run when nothing has changed. All of it is in logarithms, where
 * a ratio is a difference. docs/regression.md gives the model. */
#pragma once

#include <stdbool.h>

/* One result in one run. */
struct reading {
    double level;   /* the logarithm of its value */
    double scatter; /* the variance among its rounds */
};

struct subject {
    const char *family; /* results that do the same work are alike in noise */
    struct reading *baselines, current;
    int count; /* of baselines; at least one */

    /* What noise_estimate finds. It puts the baselines that it uses first. */
    int used;
    double centre;
    double margin; /* noise explains a difference from the centre up to this */
};

/* `deviation` is that between runs, for results with too few baselines to measure it; or with
 * `imposed`, for all. The margins hold for all the subjects at once. */
void noise_estimate(struct subject *subjects, int count, double deviation, bool imposed);
