/* Who is slow, from the groups of a report's collectives. docs/collectives.md explains the rules.
 */
#pragma once

#include "pure/report/view.h"

/* A new array, with {"kind": "gpu", "node", "link" or "rail", "hosts", "ranks", "uuid", "pci",
 * "value", "expected", "unit", "id", "text"} for each slow part. */
cJSON *culprits_find(const cJSON *report);

/* False if it has no measured groups, or if its ranks share GPUs or cores and so slow each other.
 */
bool groups_can_be_judged(const struct row *row);

/* A new array, with {"cause", "hosts", "what", "text"} for each thing that slows the whole network.
 * The text is "what" after the hosts' names. */
cJSON *fabric_check(const cJSON *report);
