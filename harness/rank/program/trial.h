/* The runs of one result, and what comes of them. Collective. A function that gives false has ended
 * the result, with the reason. */
#pragma once

#include "rank/program/copies.h"

struct trial {
    struct program *program;
    const struct measurement *m;
    struct result *result;
};

struct sample {
    double rate, seconds;
};

struct trial trial_of(struct program *program, int index);
/* Starts or stops MPS, as the mode needs. */
bool trial_open(const struct trial *trial);
/* A run that is not timed. It shows how the copies use their GPUs, and proves the mode. */
bool trial_warm_up(const struct trial *trial, const char *folder);
/* Timed runs, until they have taken that long. The current folder is "". */
bool trial_sample(const struct trial *trial, const char *folder, double seconds,
                  struct sample *sample);
/* Checks that the mode has held, and counts a round. */
bool trial_end_round(const struct trial *trial);

void program_stop_mps(struct program *program, enum stop how);
/* Rank 0 says what is being measured, unless it has just said something. */
void trial_show_progress(const struct trial *trial, const char *stage);
