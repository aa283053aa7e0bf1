/* An order to the lanes of all ranks, from its sending until all have answered or one has failed.
 * Ranks never block on a lane: they meet several times a second and tell each other how their own
 * lanes stand, so a dead lane cannot strand anyone. All of this is collective. */
#pragma once

#include "rank/cluster/blame.h"
#include "rank/cluster/cluster.h"
#include "rank/cluster/host_sums.h"

/* What the mpi transport keeps from order to order of one task. */
struct host_transport {
    MPI_Comm ranks; /* those of the lane's group; made when first needed */
    struct host_sums sums;
};

struct exchange {
    const struct cluster *cluster;
    struct workers *workers;
    const struct measurement *measurement;
    struct host_transport *host; /* NULL for the orders to start and to shut down */
};

/* Gives the order to the measurement's lanes; PHASE_START goes only to those that need it. False if
 * a lane failed or hung. */
bool exchange_order(const struct exchange *exchange, const struct order *order);
/* After an order: fills an entry for each of the measurement's lanes. */
void exchange_figures(const struct exchange *exchange, struct figures *figures);
/* After a failure or a wrong result. */
struct fault exchange_blame(const struct exchange *exchange, enum phase phase);

/* After PHASE_LATENCY: each step's time on the lane that took longest over it. */
struct latencies exchange_latencies(const struct exchange *exchange);

/* Answers REPLY_WANT_COLLECTIVE for this rank's lanes, which are all in one group. */
void host_collective(MPI_Comm ranks, const struct measurement *measurement,
                     struct lane_link *const *lanes, int count);
/* Frees the buffers that it keeps. Not collective. */
void host_collective_release(void);
