/* What the report says about training. */
#pragma once

#include "rank/record/record.h"

/* Adds a result's model and batch. */
void report_add_model(cJSON *out, const struct measurement *measurement);
/* For a result that is ok: adds "mfu", "step" and "straggler". */
void report_add_steps(cJSON *out, const struct measurement *measurement,
                      const struct result *result);
