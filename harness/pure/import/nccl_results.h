/* What the results of finished runs and of failed ones have in common. */
#pragma once

#include "pure/import/nccl.h"
#include "pure/report/format.h"

struct nccl_writer {
    struct nccl_gpus gpus;
    bool groups_nodes;           /* more than one host has runs of its own */
    struct lookup shared_shapes; /* that several sets of three or more hosts have */
    struct lookup failed_ids;    /* how often each has been used */
    cJSON *results;
};

/* What one result is of. A failed run's has the size 0, and no row if it printed none. */
struct nccl_subject {
    const struct nccl_run *run;
    const struct nccl_row *row;
    uint64_t size;
    bool in_place;
};

/* "node", "node-pairs" or NULL. */
const char *nccl_grouping(const struct nccl_writer *writer, const struct nccl_run *run);
/* As rank/plan/names.c makes it. */
void nccl_make_id(const struct nccl_writer *writer, struct nccl_subject subject, char id[ID_MAX]);
/* Adds a result with its names and settings. */
cJSON *nccl_add_result(const struct nccl_writer *writer, struct nccl_subject subject,
                       const char *id);
/* Adds {rank, host, uuid} to a list. */
cJSON *nccl_add_gpu(const struct nccl_writer *writer, cJSON *list, int number);

void nccl_write_failure(struct nccl_writer *writer, const struct nccl_run *run);
