/* A report as typed structs, for the judges and the printers. docs/report.schema.json says what
 * each member means.
 *
 * Any JSON tree is safe to view. Where a member is absent or of another type, a text is "", an int
 * is 0, a double is NaN and a list is empty. The view points into the tree, which must outlive it.
 * Each `json` is for the rare members that have no field here. */
#pragma once

#include <string.h>

#include "pure/report/grouping.h"
#include "shared/base/failure.h"

/* An item of the report's "ranks". */
struct view_rank {
    const cJSON *json;
    int number;
    int node; /* the number of the lowest rank on its host */
    const char *host, *nic;
    const char *device_name, *uuid, *pci; /* on the CPU backend the last two are "" */
    int nvlinks;                          /* that are active */
    const char *nvlink_domain;            /* GPUs with the same one reach each other by NVLink */
};

/* An item of a result's "per_rank". Ranks that were packed on one GPU have the job's rank numbers
 * but not their devices, so find the device by `uuid`. */
struct view_entry {
    const cJSON *json;
    int rank;
    const char *host, *uuid;
    double value, peak;
};

/* An item of a failed result's "blamed". */
struct view_blamed {
    const cJSON *json;
    int rank;
    const char *host, *uuid;
    struct failure failure; /* CAUSE_NONE if the rank is only suspected */
    const char *what;       /* its own, or else the result's */
};

/* An item of a result's "pairs": a copy from one rank's GPU to another's. */
struct view_pair {
    const char *host;
    int from, to;
    double value;
    bool direct;
};

/* An item of a result's "groups". */
struct view_group {
    const cJSON *json;
    const char *name;
    double value, limit;
    int rank_count, host_count, sample_count;
    int *ranks;
    const char **hosts;
    double *samples;
};

/* An item of "errors", with its item of "error_details". */
struct view_error {
    const char *text, *host;
    struct failure failure;
};

/* An item of "scaling", "modes", "streams" or "links": a result against its baseline. */
struct comparison {
    const struct row *base; /* NULL if there is no such item, or either result was not measured */
    const cJSON *json;
    double speedup, efficiency, bandwidth_kept; /* of scaling */
    double ratio, noise;                        /* of modes and streams */
};

/* An unknown status counts as a crash. */
enum row_status { ROW_OK, ROW_SKIPPED, ROW_WRONG, ROW_CRASHED, ROW_TIMEOUT };
/* By enum value; ends with NULL. */
extern const char *const row_status_names[];

/* An item of "results". */
struct row {
    const cJSON *json;
    const char *id;
    const char *label; /* or if it has none, the workload; with the model's own name, if any */
    const char *workload, *variant, *dtype, *mode, *transport, *unit;
    double size; /* in bytes */
    int ranks, gpus, cores, nodes, streams;
    int devices;        /* GPUs, or on the CPU backend, cores */
    int mps_percentage; /* 0 if it has no thread limit */
    bool collective;    /* it only communicates, and its value is a bus bandwidth */
    bool alone;         /* its GPUs or pairs were measured one at a time */
    bool strong;        /* the ranks divided the size */
    bool spilled;       /* some of its data stayed on the host */
    bool imported;      /* another tool measured it */

    enum row_status status;
    const char *reason; /* for people: why it was skipped, or how it failed */
    const char *remark; /* for people: what the workload makes of its figures */

    double value, window_seconds;
    int rounds, sample_count, entry_count, pair_count;
    double *samples;
    struct view_entry *entries;
    struct view_pair *pairs;

    const char *grouping;
    enum grouping_kind grouping_kind; /* GROUPS_GIVEN if it has no grouping that we know */
    int group_count;
    struct view_group *groups;

    /* Of a result that was wrong, crashed or timed out. */
    struct failure failure;
    const char *what, *phase;
    int blamed_count;
    struct view_blamed *blamed;

    /* Of a user's program. */
    double copy_seconds, worst_copy_seconds, gpu_bytes, overlap;
    bool never_used_gpu;
    const char *limit; /* what its copies were too many for */

    struct comparison by_scale, by_mode, by_streams, by_link;
};

enum report_status { REPORT_OK, REPORT_FAILED, REPORT_INCOMPLETE };

struct view {
    const cJSON *json;
    enum report_status status;
    bool on_gpu;
    bool imported;        /* gpubench import made it */
    const char *when;     /* the run began, as ISO 8601 */
    const cJSON *program; /* the run's; NULL unless it measured a user's program */
    int rank_count, row_count, error_count;
    struct view_rank *ranks; /* these three are in the report's order */
    struct row *rows;
    struct view_error *errors;

    /* A node's own report has only some of the job's ranks, so numbers may have gaps. */
    int rank_begin, rank_end;           /* the lowest number, and one more than the highest */
    const struct view_rank **by_number; /* for view_rank_numbered */
    char *model_label;                  /* that a row may point to */
};

/* Takes time in proportion to n log n. */
struct view view_make(const cJSON *report);
/* The same without the results and errors, which is quicker. */
struct view view_of_ranks(const cJSON *report);
void view_free(struct view *view);

/* How many results have the status. */
int view_count(const struct view *view, enum row_status status);
/* NULL if the report has no such rank. */
const struct view_rank *view_rank_numbered(const struct view *view, int number);

/* Wrong, crashed or timed out. */
static inline bool row_failed(const struct row *row)
{
    return row->status != ROW_OK && row->status != ROW_SKIPPED;
}

static inline bool row_in_mode(const struct row *row, const char *mode)
{
    return strcmp(row->mode, mode) == 0;
}

static inline bool row_is_program(const struct row *row)
{
    return strcmp(row->workload, "program") == 0;
}
