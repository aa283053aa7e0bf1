/* Lining up the results of several runs by id. */
#pragma once

#include "pure/report/runs.h"

/* One result in one run. */
struct match_item {
    char *key; /* its id, as far as it is matched */
    const struct row *row;
    int run, position; /* the run's index, and the result's in it */
};

/* One id's results, oldest first, and at most one for each run. */
struct match {
    const struct match_item *items;
    int count;
};

/* In the order of the last run's results, followed by those that only earlier runs have. */
struct matches {
    struct match *items;
    int count;
    struct match_item *all;
    int total;
};

/* `last` may be NULL; otherwise it counts as one more run. If the runs differ in backend, ids are
 * matched without their numbers of GPUs, cores and threads. */
struct matches matches_make(const struct runs *runs, const struct view *last);
void matches_free(struct matches *matches);
