/* The options of accept. Plain data, as all options are. */
#pragma once

#include <limits.h>

/* By enum test; ends with NULL. --tests keeps indices into it as the options' `workloads`. */
extern const char *const test_names[];

struct accept_options {
    int format, pair_rounds;
    double burn_seconds;
    char criteria[PATH_MAX], write_criteria[PATH_MAX];
    char failed_nodes[PATH_MAX], node_reports[PATH_MAX];
};
