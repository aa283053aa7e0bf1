/* One round of one result: tuning, warm-up, and timed and validated windows. Collective. */
#pragma once

#include "rank/cluster/driver.h"

/* Opens the driver, adds a round's samples to the result, and releases the lanes. The caller closes
 * the driver, which has the fault if this gives false. */
bool round_take(struct driver *driver, struct session *session,
                const struct measurement *measurement, struct result *result);
