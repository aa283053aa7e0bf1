/* What the report says about training. */
#pragma once

#include "rank/record/record.h"

/* Adds a result's model and batch. */
void report_add_model(cJSON *out, const struct measurement *measurement);
/* For a result that is ok: adds "mfu", "step" and "straggler". */
void report_add_steps(cJSON *out, const struct measurement *measurement,
                      const struct result *result);

/* From the JSON alone: a section for the training results, and the train command's summary. */
void print_training(const cJSON *report);
