/* The hardware's limit for a measurement, where it can be known. */
#pragma once

#include "rank/plan/plan.h"

struct peak {
    double rate; /* of one GPU, in the workload's unit; NaN if unknown */
    const char *source;
};

struct peak peak_of(const struct measurement *measurement, int position);
