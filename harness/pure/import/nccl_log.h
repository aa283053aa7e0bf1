/* A log of nccl-tests while it is being read. */
#pragma once

#include "pure/import/nccl_jobs.h"

struct log {
    struct jobs jobs;
    struct log_lines lines;
    const struct collective_kind *hinted; /* by the last command line */
    time_t date;                          /* of the last line that began with one */
};

/* The run of the line at hand, whose own text starts at `at`; as jobs_find. */
struct reading *log_find(struct log *log, const char *at, enum stage stage);
/* The run that has not passed `before` and goes on with this line, or else a new one. */
struct reading *log_advance(struct log *log, const char *at, enum stage before, enum stage stage);

void reading_note_date(struct reading *reading, time_t date);
/* A line that is out of its place may only show a log that someone shortened. But if an earlier run
 * was not seen to end, it may be that run's. */
void reading_note_misplaced(struct reading *reading);

/* Each gives false if the line is not of its kind. */
bool nccl_read_headings(struct log *log);
bool nccl_read_rows(struct log *log);
bool nccl_read_footer(struct log *log);
