/* One run of all the copies of a measurement, which start together. Collective. */
#pragma once

#include "rank/program/program.h"
#include "shared/program/copy.h"

struct run_request {
    const char *folder; /* "" for the current one */
    bool watched;
    double expected_seconds; /* 0 if unknown */
};

/* Gives every rank a reply for each lane, which the caller frees. Their times count from the start
 * of the first copy on their node. */
struct copy_reply *copies_run(const struct program *program, const struct measurement *measurement,
                              struct run_request request);
