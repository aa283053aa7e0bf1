/* Who caused a failure. When one lane goes wrong its peers fail too, in their own ways; only the
 * lanes with the most direct evidence are named. A pure function. */
#pragma once

#include "rank/cluster/workers.h"
#include "rank/record/record.h"

/* What a rank knows of a lane when an exchange has failed or an output was wrong. */
struct lane_status {
    enum lane_state state;
    enum status status;
    struct failure failure;
    int signal;
    bool stopped; /* its process */
    struct worker_ending ending;
    double silent_seconds;
    char text[sizeof((struct reply){0}).text];
    bool arrived; /* its own work is done, and it waits for the others */
};

/* `lanes` has an entry for each of the first `count` positions of the measurement's layout. */
struct fault blame(const struct measurement *measurement, enum phase phase,
                   const struct lane_status *lanes, int count);
