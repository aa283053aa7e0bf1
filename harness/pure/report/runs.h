/* Saved runs, from files and folders. */
#pragma once

#include "pure/report/view.h"

enum { RUNS_MAX = 1000 };

struct run {
    char *path;
    cJSON *report;
    struct view view; /* of the report; runs_load makes it */
};

/* One of more runs than fit in memory together. */
struct lone_run {
    struct run run;
    struct obstack *pool; /* that holds its report */
};

/* `detailed` is as below. Only after success must it be freed. */
enum status lone_run_load(const char *path, bool detailed, struct lone_run *lone);
void lone_run_free(struct lone_run *lone);

/* Oldest first; those of the same second stay in the order that they were named. */
struct runs {
    /* Set before loading. Without it, all but the newest lose their figures for each rank, which
     * are most of a large report. */
    bool detailed;
    int count;
    struct run *items;
    cJSON *left_out; /* {"path", "reason"} for each that runs_leave_out took; or NULL */
};

/* Takes the paths as report_walk does; a file that is named twice counts once. After a failure the
 * runs must still be freed. */
enum status runs_load(char *const *paths, int count, const char *except, struct runs *runs);
void runs_leave_out(struct runs *runs, int index, const char *reason);
void runs_free(struct runs *runs);

/* Copies the runs' labels into a comparison's "current" and "baselines". */
void runs_label_comparison(const struct runs *baselines, const cJSON *current, cJSON *answer);

static inline const struct run *runs_newest(const struct runs *runs)
{
    return &runs->items[runs->count - 1];
}
