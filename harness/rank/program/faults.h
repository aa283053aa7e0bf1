/* What it means when a copy goes wrong. Not collective, but every rank comes to the same answer. */
#pragma once

#include "rank/program/trial.h"

bool copies_failed(const struct measurement *measurement, const struct copy_reply *replies);
/* For a run in which they did. Where the copies were only too many for their GPU, the outcome is
 * RESULT_SKIPPED, and the result gets its `limit`. The caller frees the list of the blamed. */
struct fault copies_fault(const struct trial *trial, const struct copy_reply *replies,
                          const char *folder, enum phase phase);
struct fault mps_fault(const struct trial *trial, const char *what);
