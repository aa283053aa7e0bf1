/* The ranks of the job. Every function that takes the cluster is collective unless it says
 * otherwise. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#include "shared/base/json.h"

struct cluster {
    int rank, size;
    MPI_Comm node;
    int local_rank, local_size;
    int leader; /* the node's first rank */
    char host[72];
    double patience_seconds; /* how long ranks wait for each other before they give up */
};

/* Joins the launcher's job, or starts as a job of one. After a failure the caller must still call
 * cluster_finish. */
enum status cluster_start(struct cluster *cluster, double timeout_seconds);
/* Returns this rank's exit status. A launcher kills the job as soon as any rank fails, so only rank
 * 0 fails, and only after everything is written. */
enum status cluster_finish(struct cluster *cluster, enum status status);

/* The OR of every rank's flags. Ranks sleep while they wait, since one that polled would take the
 * core from a lane; they poll most often near `due`, a time on the clock. */
unsigned cluster_combine(const struct cluster *cluster, unsigned flags, double due);
/* Polls without sleeping, so that the ranks leave it together. */
void cluster_barrier(const struct cluster *cluster);
/* Everyone gets the status and message of the first rank that failed. */
enum status cluster_agree(const struct cluster *cluster, enum status status);

/* Each rank has filled its own part of the zeroed memory; afterwards all have all parts. */
void cluster_merge(const struct cluster *cluster, void *memory, size_t bytes);

/* Rank 0 gets an array of all ranks' trees, which it must delete; the others get NULL. */
cJSON *cluster_gather_json(const struct cluster *cluster, const cJSON *own);

/* Rank 0 gets each distinct text; in a job of several nodes, its senders' hosts come before it. */
void cluster_fold_texts(const struct cluster *cluster, const char *text,
                        void (*take)(void *context, const char *text), void *context);
