/* Doctor's findings on all nodes, merged into one summary. */
#pragma once

#include "shared/base/json.h"

/* `ranks` is an array, in order of rank, of {"host", "versions": {}, "gpus": [], "findings": []}.
 * Gives {"status", "nodes", "findings"}, where equal findings have become one with their "hosts",
 * the gravest first, and nodes whose versions differ from most have been pointed out. */
cJSON *doctor_summarise(const cJSON *ranks);
