/* Summing over all replicas while the lane goes on computing: with NCCL on a stream of its own, or
 * through memory that the lane shares with its rank. All replicas make the same offers in the same
 * order. */
#pragma once

#include "lane/backend/comm.h"
#include "shared/protocol/link.h"

struct offer {
    float *data;
    uint64_t offset, count; /* in the shared memory */
    struct event *ready;
};

struct replicas {
    int link; /* -1 if there is no rank */
    int rank, ranks;
    struct stream *work, *side;
    struct comm *comm; /* set once the lanes have connected */
    float *shared;     /* on the mpi transport */
    uint64_t shared_bytes;
    int shared_fd;

    struct offer *offers;
    int room, offered, asked, answered;
    double spoke; /* when the rank last heard from us */
};

/* The caller has set the members up to `side`. `shared_floats` is 0 unless the ranks do the
 * summing. After a failure it must still be closed. */
enum status replicas_open(struct replicas *replicas, int most_offers, uint64_t shared_floats);
void replicas_close(struct replicas *replicas);

/* Starts to sum device memory in place, once the work queued so far has written it. */
enum status replicas_offer(struct replicas *replicas, float *data, uint64_t offset, uint64_t count);
/* To be called often: moves sums along, shows the rank that the lane is alive, and fails once the
 * run is over. */
enum status replicas_tend(struct replicas *replicas);
/* Waits for the lane's own work, and then for all sums. `blocked_seconds` is the second part. */
enum status replicas_finish(struct replicas *replicas, double *blocked_seconds);
