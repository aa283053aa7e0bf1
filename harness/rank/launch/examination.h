/* Doctor's checks of what one rank can see. */
#pragma once

#include "rank/cluster/cluster.h"
#include "shared/machine/discover.h"

/* Collective. Adds "host", "versions", "gpus" and "findings" to `rank_report`. The GPUs are those
 * that no earlier rank of the node sees. Gives STATUS_WRONG or STATUS_FAULT if a finding's cause
 * stands for one, and otherwise STATUS_OK, even if there are errors. */
enum status examine_rank(const struct cluster *cluster, const struct discovery *discovery,
                         double seconds, cJSON *rank_report);
