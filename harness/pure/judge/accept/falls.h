/* Whether a series of nightly figures has fallen. Levels are logarithms, so 0.01 is about 1%. */
#pragma once

#include "pure/report/history.h"

enum { FALL_NIGHTS_LEAST = 6 };

struct levels {
    const double *items; /* oldest first */
    int count;
};

struct fall {
    enum fall_shape shape;
    int first, end;       /* the first level that is lower, and the first at the bottom */
    double before, after; /* the levels that it fell from and to */
};

/* The standard deviation from night to night, which neither a step nor a slope adds to. It takes
 * FALL_NIGHTS_LEAST levels. */
double levels_noise(struct levels levels);
/* False unless they fell by more than the noise explains, by enough to matter, and are still low.
 */
bool levels_find_fall(struct levels levels, double noise, struct fall *fall);

/* The value that would be at that place if they were sorted. Reorders them. */
double select_value(double *values, int count, int place);
