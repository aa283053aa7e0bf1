/* One run of an nccl-tests program, from its text or its JSON. */
#pragma once

#include <stdint.h>

#include "pure/import/importer.h"
#include "shared/base/failure.h"

enum { HOST_BYTES = 256 };

/* A number, and half a unit of its last printed digit. */
struct printed {
    double value, error;
};

/* A row's figures for one placement. */
struct nccl_half {
    bool present, checked;
    struct printed time_us, algbw, busbw; /* time_us.value is 0 if the log has only the CPU's */
    double wrong;                         /* elements */
    double value;                         /* the bus bandwidth that is reported; 0 if it has none */
};

struct element_type {
    const char *printed, *ours;
    int bytes;
};

struct nccl_row {
    int line;
    uint64_t size, count;
    const struct element_type *type;
    const char *op;             /* NULL if it has none */
    int root;                   /* -1 likewise */
    struct nccl_half halves[2]; /* out of place, in place */
};

struct nccl_host {
    char *name;
    int ranks; /* 0 if only an error names it */
    bool named_in_error;
    struct failure cuda; /* the first CUDA error that it printed */
    bool on_sockets, direct, through_host;
};

struct nccl_rank {
    int host; /* in the run's list */
    int group, pid, device;
    char bus[24]; /* as printed, or "" */
    char *model;
    int number; /* in the report */
};

/* In order of how much each says about the cause. A run keeps the first of the highest kind. */
enum trouble_kind {
    TROUBLE_NONE,
    TROUBLE_KILLED,
    TROUBLE_TRACE, /* the lines that follow an error on its way up */
    TROUBLE_CRASH,
    TROUBLE_TIMEOUT,
    TROUBLE_REMOTE, /* NCCL's error for one that another rank had */
    TROUBLE_NCCL,
    TROUBLE_CUDA,
};

struct trouble {
    enum trouble_kind kind;
    struct failure failure;
    char words[400]; /* the log's own */
};

struct nccl_run {
    struct source source;
    time_t date;
    bool from_json;
    bool dropped; /* it has been noted as unused */

    char program[64];                     /* as the run itself names it, or "" */
    const struct collective_kind *hinted; /* by a command line before it */
    const struct collective_kind *collective;
    char nccl_version[24], tests_version[24], network[64];
    cJSON *variables;
    bool unvalidated, graph, blocking;
    int aggregated; /* operations in one NCCL group */

    struct nccl_host *hosts;
    struct nccl_rank *ranks;
    struct nccl_row *rows;
    int host_count, rank_count, row_count;
    struct lookup host_numbers;
    bool ranks_missing; /* the list of devices has a gap */

    bool finished, out_of_bounds;
    struct trouble trouble;
    char last_warning[400]; /* NCCL's */
    struct trouble warned;  /* the CUDA error behind NCCL's "unhandled cuda error" */
    int warned_host;

    /* From nccl_settle. */
    char *host_list;     /* those with ranks, in order, with line feeds between */
    char hosts_name[48]; /* short, and the same only for the same list */
    int nodes;
    int groups, group_ranks; /* of NCCL_TESTS_SPLIT, and the first one's ranks */
    bool group_spans_hosts;
};

struct nccl_run *nccl_run_add(struct import *import, struct source source);
void nccl_run_free(struct nccl_run *run);

/* Its position in the run's list, to which it is added if it is new. */
int nccl_run_host(struct nccl_run *run, const char *name);
/* Copies the rank's model. */
void nccl_run_add_rank(struct nccl_run *run, const char *host, struct nccl_rank rank);
void nccl_run_add_row(struct nccl_run *run, const struct nccl_row *row);
/* Passes over a variable that a report may not record. */
void nccl_run_set_variable(struct nccl_run *run, const char *name, const char *value);
/* From NCCL's version code, such as 22807. */
void nccl_run_set_version(struct nccl_run *run, int code);

/* The first row with wrong elements, or NULL. */
const struct nccl_row *nccl_run_wrong_row(const struct nccl_run *run);
bool nccl_run_failed(const struct nccl_run *run);
