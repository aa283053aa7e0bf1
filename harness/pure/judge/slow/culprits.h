/* Who is slow, from the groups of a report's collectives. Both work from the JSON alone, and give
 * a new array. docs/collectives.md explains the rules. */
#pragma once

#include "shared/base/json.h"

/* {"kind": "gpu", "node", "link" or "rail", "hosts", "ranks", "uuid", "pci", "value", "expected",
 * "unit", "id", "text"} for each. */
cJSON *culprits_find(const cJSON *report);

/* Ranks that take turns on a GPU or a core are slow by design. */
bool groups_can_be_judged(const cJSON *result);

/* What slows everybody: {"cause", "hosts", "what", "text"} for each. The text is "what" after the
 * hosts' names. */
cJSON *fabric_check(const cJSON *report);
