/* The output in nccl-tests' two forms, for rank 0. Other programs parse the table, so before its
 * footer only rows start with a digit, and no line has "bandwidth" or "FAILED". */
#pragma once

#include "rank/commands/nccl_tests/row.h"
#include "shared/base/output.h"

struct perf_sheet {
    const char *program;
    const struct flags *flags;
    struct output output;
    cJSON *json; /* NULL without -J */
};

/* Checks that -J can be written. */
enum status perf_open(struct perf_sheet *sheet, char **argv);
/* `pids` are the workers', by position. */
void perf_begin(struct perf_sheet *sheet, const struct measurement *like, const int *pids,
                const struct discovery *discovery);
void perf_row(struct perf_sheet *sheet, const struct row *row);
/* True if it passed. */
bool perf_footer(struct perf_sheet *sheet, const struct sweep *sweep, int groups);
/* Writes the JSON, with the error if there is one. */
enum status perf_close(struct perf_sheet *sheet, const char *error);
