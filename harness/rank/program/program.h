/* Measuring a user's program: `run` with a command. Every function is collective. */
#pragma once

#include "rank/cluster/session.h"

struct program {
    struct session *session;
    const struct environment *environment; /* as the user had it, for the copies */
    void (*changed)(void *context);        /* called on every rank when the record has news */
    void *context;

    /* The rest starts as zeros. */
    char mps_pipes[PATH_MAX];
    struct measurement mps_started_for; /* it has no lanes while MPS is not running */
    double progress_shown;
};

/* Takes what is open in the plan, in interleaved rounds. */
void program_measure(struct program *program);
/* Wakes the measurements that are worth taking, and takes the first round of each. */
void program_search(struct program *program, struct plan *plan);
/* --against: takes what is open in the plan, in pairs of runs. */
void program_measure_pairs(struct program *program);
