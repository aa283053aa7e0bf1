/* Sums on the mpi transport, such as training's: ranks sum their lanes' floats where those lie, in
 * memory that each lane shares with its rank. Only the ranks that have lanes take part. */
#pragma once

#include <mpi.h>

#include "rank/cluster/workers.h"

/* Starts zeroed, and lasts from a task's preparation to its release. */
struct host_sums {
    struct shared_memory {
        float *data;
        size_t bytes;
    } lanes[GPUS_MAX];
};

/* Not collective. Maps what an asking lane has attached, or else fails the lane. */
void host_sums_map(struct host_sums *sums, int index, struct lane_link *lane);
/* The OR of the ranks' flags. They sleep while they wait, but only briefly. */
unsigned host_sums_meet(MPI_Comm ranks, unsigned flags);
/* All lanes of all the ranks have asked for the same range. Answers them. */
void host_sums_add(const struct host_sums *sums, MPI_Comm ranks, struct lane_link *lanes,
                   int count);
void host_sums_close(struct host_sums *sums);
