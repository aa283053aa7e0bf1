/* The lines of a log that any rank may print: NCCL's debug lines, and errors. */
#pragma once

#include "pure/import/nccl_jobs.h"

/* Each gives false if the line is not of its kind. */
bool nccl_read_debug(struct jobs *jobs, const char *line);
/* `hinted` is the collective of the last command line, or NULL. */
bool nccl_read_trouble(struct jobs *jobs, const char *line, const struct collective_kind *hinted);
