/* What the readers of all tools share. */
#pragma once

#include "pure/import/import.h"
#include "pure/import/lookup.h"
#include "shared/base/words.h"

struct import {
    const char *tool, *first_path; /* NULL until a file has been recognised */
    const struct collective_kind *workload;
    struct words paths; /* owns each source's path */
    struct lookup used; /* the paths that gave a result */
    time_t *modified;   /* by the index in `paths` */
    time_t newest_date; /* in the runs that were used; 0 if none has a date */
    int runs_used;
    cJSON *unused, *software, *environment;

    struct nccl_run **nccl_runs;
    int nccl_run_count;
    struct timing **timings;
    int timing_count;
    struct lookup digests; /* of the files of timings, with their index in `paths` */
};

struct source {
    const char *path;
    int line; /* from 1; 0 is the whole file */
};

void note_unused(struct import *import, struct source source, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Counts a run that is in the report. `date` may be 0. */
void note_used(struct import *import, struct source source, time_t date);
/* Where runs differ, the report lists each version or value. "" adds nothing. */
void note_version(struct import *import, const char *software, const char *version);
void note_variable(struct import *import, const char *name, const char *value);

/* Adds "source": "PATH:LINE". */
void source_write(cJSON *object, struct source source);
/* By path, as `ls -v` does, and then by line. */
int source_order(struct source a, struct source b);

/* Adds an item to a report's "ranks". `pci` may be "". */
void rank_write(cJSON *ranks, int number, int local_number, const char *host, const char *device,
                const char *pci);
/* Adds "status": "ok", and the members that hold a result's figures. */
void samples_write(cJSON *result, const double *samples, int count);
/* Adds the same members for a result that has no figure. */
void no_samples_write(cJSON *result, const char *status, const char *reason);
