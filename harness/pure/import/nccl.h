/* nccl-tests: reading its output into runs, and making results of them. */
#pragma once

#include "pure/import/nccl_run.h"

/* Adds the log's runs to the import. False, with nothing noted, if it has none. */
bool nccl_read_log(struct import *import, const char *path, const char *content, size_t length);
/* The same for the file of -J, which holds one run. */
void nccl_read_json(struct import *import, const char *path, const cJSON *root);

/* Names each run's collective, checks its rows, and puts the runs in order. Those that cannot be
 * used, or were read twice, are noted and taken out. */
void nccl_settle(struct import *import);

/* The GPUs of all runs. */
struct nccl_gpu {
    const char *host, *model;
    char pci[24]; /* or "" */
    int device, position;
};
struct nccl_gpus {
    struct nccl_gpu *items; /* by number in the report */
    int count;
    struct lookup first_of_host;
};
/* Gives each rank of each run its number, and writes the report's "ranks". */
struct nccl_gpus nccl_number_gpus(struct import *import, cJSON *ranks);
void nccl_gpus_free(struct nccl_gpus *gpus);

/* Writes the report's "ranks" and "results". */
void nccl_write(struct import *import, cJSON *ranks, cJSON *results);
