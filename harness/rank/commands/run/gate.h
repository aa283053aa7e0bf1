/* run --baseline: repeats a baseline's run, measures suspects again, and adds the verdict to the
 * report. gate_open also arranges the verdict of --against. gate_open and gate_confirm are
 * collective. Without either option, nothing is done. */
#pragma once

#include "pure/report/runs.h"
#include "rank/launch/runner.h"

/* A suspect is measured this many times at most. */
enum { GATE_ATTEMPTS = 3 };

/* Starts as zeros. */
struct gate {
    struct runs baselines;             /* rank 0 only, as is the next */
    double (*measured)[GATE_ATTEMPTS]; /* by result; zeros unless it was measured again */
};

/* Gives the options that the user left open the newest baseline's values. */
enum status gate_complete_options(struct arguments *arguments);
/* Once the plan is made: refuses an unsuitable baseline, and gives the plan its sizes. */
enum status gate_open(struct gate *gate, struct runner *runner);
/* Once the plan is measured. `measure` takes the results that are open. */
void gate_confirm(struct gate *gate, struct runner *runner, void (*measure)(void *), void *context);
void gate_close(struct gate *gate);
