/* The options of compare, report and run --baseline. Plain data, as all options are. */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct compare_options {
    char baseline[PATH_MAX];
    double threshold_percent;
    double noise_percent; /* 0 to measure or assume it */
    bool strict, other_hardware;
    int format;
};
