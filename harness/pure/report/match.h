/* Lining up the results of several runs by id. */
#pragma once

#include "pure/report/runs.h"

struct sighting {
    char *key;
    const cJSON *result;
    int run, position; /* the run's index, and the result's in it */
};

/* One id's results, oldest first, and at most one for each run. */
struct match {
    const struct sighting *sightings;
    int count;
};

/* In the order of the last run's results, followed by those that only earlier runs have. */
struct matches {
    struct match *items;
    int count;
    struct sighting *all;
    int total;
};

/* `last` may be NULL; otherwise it counts as one more run. Where the runs differ in backend, what
 * ids say of GPUs and cores is passed over. */
struct matches matches_make(const struct runs *runs, const cJSON *last);
void matches_free(struct matches *matches);
