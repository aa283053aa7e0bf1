/* A history from a folder of nightly reports. Only one night is in memory at a time. */
#pragma once

#include "pure/judge/accept/criteria.h"
#include "pure/report/history.h"
#include "pure/report/report_files.h"

/* On how many nights there is a report of accept, or of imported nccl-tests logs. It stops
 * counting at `enough`. */
int history_count_nights(const struct report_files *files, int enough);

/* For a caller that needs more of the reports than the history keeps, and would otherwise load them
 * all again. It sees each one that could be loaded, newest first, and must keep no part of it. */
struct report_visitor {
    void (*visit)(void *context, const struct report_file *file, cJSON *report);
    void *context;
};

/* With criteria in the terms, every night is judged anew. A file that cannot be used is listed in
 * the history, which then may have no night at all. The caller frees the history. `visitor` may be
 * NULL. */
struct history history_read(const struct report_files *files, struct terms terms,
                            const struct report_visitor *visitor);
