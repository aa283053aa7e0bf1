/* The JSON report. docs/report.schema.json describes it; fields may be added, never changed. */
#pragma once

#include "rank/record/record.h"

/* The "ranks" member, in order of rank. */
cJSON *report_ranks(const struct layout *layout);
/* Adds "results". */
void report_add_results(cJSON *report, const struct record *record);
/* Parts of that. */
cJSON *report_add_lane(cJSON *list, const struct lane *lane);
void report_add_figures(cJSON *out, const struct measurement *measurement,
                        const struct result *result);
void report_add_collective(cJSON *out, const struct measurement *measurement,
                           const struct result *result);
void report_add_program(cJSON *out, const struct measurement *measurement,
                        const struct result *result);
/* The unit of a program's rate. */
struct short_text program_unit(const struct program_options *program);
/* Adds "program" to the report's "run". */
void report_add_command(cJSON *run, const struct options *options, const struct layout *spread);
/* Adds "scaling", "modes", "streams" and "links". */
void report_add_comparisons(cJSON *report, const struct record *record);
