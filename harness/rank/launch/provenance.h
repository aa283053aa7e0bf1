/* Where a report came from. It holds nothing that could be a secret. */
#pragma once

#include "shared/base/json.h"
#include "shared/machine/discover.h"

/* The "run" member: when, how and on what. Takes over `options`. Without a discovery it names no
 * GPU library. */
cJSON *report_run(char **argv, cJSON *options, const struct discovery *discovery);
