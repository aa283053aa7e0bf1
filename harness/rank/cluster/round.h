/* One round of one result: prepare, warm up, timed and validated windows, release. Collective. */
#pragma once

#include "rank/cluster/session.h"

/* Adds samples to the result. On failure it says why; the workers are then still sound only if the
 * result was merely wrong. */
bool round_take(struct session *session, const struct measurement *measurement,
                struct result *result, struct fault *fault);

/* How long all lanes took over an order, from the barrier to the last finish. */
double common_window(const struct measurement *measurement, const struct figures *figures);
