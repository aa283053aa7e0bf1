/* What the commands that start workers and write a report have in common. They call these in
 * order; all are collective unless they say not. */
#pragma once

#include "rank/cluster/session.h"
#include "rank/launch/job_start.h"
#include "shared/base/output.h"

struct runner {
    struct job_start *start;
    struct plan plan; /* the command makes it, between runner_place and runner_begin */
    struct record record;
    struct guard guard;
    struct worker_settings base;
    struct session session;

    /* Both are optional, and called on rank 0. The first adds the command's own members to every
     * report; the second prints the last one, in place of the usual table. */
    void (*annotate)(struct runner *runner, cJSON *report, bool finished);
    void (*print)(struct runner *runner, const cJSON *report);
    void *context;
    bool quiet;          /* standard output is left to `print` */
    enum status verdict; /* `annotate` may set it; it counts where all that ran is right */

    bool streams; /* the report goes to a pipe or a device */

    /* Rank 0 only. */
    struct output output;
    cJSON *about, *ranks;
    double began, next_save;
};

/* Checks the output and fills start->setup. After a failure it must still be closed. */
enum status runner_place(struct runner *runner, struct job_start *start,
                         int (*packed_lanes)(const struct options *, enum backend));
/* Opens the record, the links and the session, writes a first report and prints the map. */
enum status runner_begin(struct runner *runner);
/* Takes the whole plan, saving as it goes. */
void runner_measure(struct runner *runner);
/* Writes and prints the last report, and gives the exit status. */
enum status runner_finish(struct runner *runner);
/* Not collective. */
void runner_close(struct runner *runner);

/* The part of runner_begin that opens the links and the session, for a command with no report. */
enum status runner_connect(struct runner *runner);
/* Not collective. On rank 0, saves an incomplete report unless it has just done so. */
void runner_save_progress(struct runner *runner);
/* Not collective, and for rank 0. The caller deletes it. */
cJSON *runner_report(struct runner *runner, bool finished);
