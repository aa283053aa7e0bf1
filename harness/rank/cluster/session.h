/* The workers that take a run of like measurements, with their MPS daemons: started as they are
 * needed, proven to be what their mode says, and replaced after a fault. All collective. */
#pragma once

#include "rank/cluster/exchange.h"
#include "rank/cluster/guard.h"

struct session {
    const struct cluster *cluster;
    const struct guard *guard;
    const struct worker_settings *base;
    struct record *record;

    struct workers workers; /* closed while it has no base */
    int generation;
    bool daemon_running;
    const char *mps_evidence;
};

/* Makes sure that the measurement's lanes are up. If not, says why and leaves the session closed.
 */
bool session_start(struct session *session, const struct measurement *measurement,
                   struct fault *fault);
/* For a user's program: leaves the MPS daemons running with no client, and gives this node's pipe
 * directory. Workers attach first, because a new server refuses clients for a moment. */
bool session_start_mps(struct session *session, const struct measurement *measurement,
                       char pipes[PATH_MAX], struct fault *fault);
/* After a refusal or a fault the workers are not asked to leave; after a fault, MPS's logs stay. */
enum stop { STOP_IN_ORDER, STOP_AFTER_REFUSAL, STOP_AFTER_FAULT };
void session_stop(struct session *session, enum stop how);

/* Not collective. */
static inline bool session_has_workers(const struct session *session)
{
    return session->workers.base != NULL;
}
