/* The JSON report. docs/report.schema.json describes it; fields may be added, never changed. */
#pragma once

#include "rank/record/record.h"

enum { SCHEMA_VERSION = 1, ID_MAX = 320 };

/* The "run" member: when, how and on what. Takes over `options`. */
cJSON *report_run(char **argv, cJSON *options, const struct discovery *discovery);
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
/* Adds "scaling", "modes", "streams" and "links". */
void report_add_comparisons(cJSON *report, const struct record *record);

/* Both work from the JSON alone. The second prints the tables, and ends with the conclusions. */
void print_ranks(const cJSON *ranks, bool with_reasons);
void print_results(const cJSON *report);
