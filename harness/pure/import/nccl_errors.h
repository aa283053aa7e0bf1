/* The lines in which nccl-tests, NCCL or a launcher say that a run went wrong. */
#pragma once

#include "pure/import/nccl_run.h"

/* What a line says, with kind TROUBLE_NONE if it says nothing of the sort. */
struct trouble_line {
    struct trouble trouble;
    const char *host_end; /* of the host's name in the line; NULL if it names none */
};
struct trouble_line trouble_in(const char *line);

/* The same for the text of one of NCCL's warnings, if it names a CUDA error. */
struct trouble trouble_in_warning(const char *warning);

/* `host` is a position in the run's list, or -1. */
void trouble_record(struct nccl_run *run, const struct trouble *trouble, int host);
