/* An order to the lanes of all ranks, from its sending until all have answered or one has failed.
 * Ranks never block on a lane: they meet several times a second and tell each other how their own
 * lanes stand, so a dead lane cannot strand anyone. All of this is collective. */
#pragma once

#include "rank/cluster/blame.h"
#include "rank/cluster/cluster.h"
#include "rank/cluster/host_sums.h"

struct exchange {
    const struct cluster *cluster;
    struct workers *workers;
    const struct measurement *measurement;
    MPI_Comm *active;       /* for the mpi transport; made when first needed, freed by the caller */
    struct host_sums *sums; /* for training on it; closed by the caller */
};

/* Gives the order to the measurement's lanes; PHASE_START goes only to those that need it.
 * `seconds` is how long it should take. False if a lane failed or hung. */
bool exchange_order(const struct exchange *exchange, const struct order *order, double seconds);

/* The same for an order that holds its own `seconds`; on failure, it says who is to blame. */
bool exchange_give(const struct exchange *exchange, struct order order, struct fault *fault);
/* After an order: an entry for each of the measurement's lanes. The caller frees it. */
struct figures *exchange_figures(const struct exchange *exchange);
/* False if those figures show a wrong result; it then says who is to blame. */
bool exchange_all_right(const struct exchange *exchange, const struct figures *figures,
                        enum phase phase, struct fault *fault);
/* After a failure or a wrong result. */
struct fault exchange_blame(const struct exchange *exchange, enum phase phase);

/* After PHASE_LATENCY: each step's time on the lane that took longest over it. */
struct latencies exchange_latencies(const struct exchange *exchange);

/* Answers REPLY_WANT_COLLECTIVE for this rank's lanes, which are all in one group. */
void host_collective(MPI_Comm ranks, const struct measurement *measurement,
                     struct lane_link *const *lanes, int count);
/* Frees the buffers that it keeps. Not collective. */
void host_collective_release(void);
