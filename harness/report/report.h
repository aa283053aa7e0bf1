/* The JSON report. docs/report.schema.json describes it; fields may be added, never changed. */
#pragma once

#include "report/record.h"

enum { SCHEMA_VERSION = 1, ID_MAX = 320 };

/* The "run" member: when, how and on what. Takes over `options`. */
cJSON *report_run(char **argv, cJSON *options, const struct discovery *discovery);
/* The "ranks" member, in order of rank. */
cJSON *report_ranks(const struct layout *layout);
/* Adds "results". */
void report_add_results(cJSON *report, const struct record *record);
/* Adds "scaling", "modes" and "streams". */
void report_add_comparisons(cJSON *report, const struct record *record);

/* Both work from the JSON alone. */
void print_ranks(const cJSON *ranks, bool with_reasons);
void print_results(const cJSON *report);
