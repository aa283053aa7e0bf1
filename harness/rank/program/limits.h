/* How many copies are too many for one GPU. Both functions set the result's `limit` if they give
 * true. Not collective, but every rank comes to the same answer. */
#pragma once

#include "rank/program/trial.h"

/* Goes by what fewer copies took. If these would not fit in memory, or would outlast --timeout, it
 * skips the result with that reason and gives true. */
bool skip_if_too_many(const struct trial *trial);
/* After a run that ended so: true, with the reason, if the copies ran out of the GPU's memory. */
bool copies_were_too_many(const struct trial *trial, enum copy_ending ending, char why[REASON_MAX]);
