/* Doctor's checks of what one rank can see. */
#pragma once

#include "rank/cluster/cluster.h"
#include "shared/machine/discover.h"

/* Collective. Adds "host", "versions", "gpus" and "findings" to the account, and gives the gravest
 * status. The GPUs are those that no earlier rank of the node sees. */
enum status examine_rank(const struct cluster *cluster, const struct discovery *discovery,
                         double seconds, cJSON *account);
