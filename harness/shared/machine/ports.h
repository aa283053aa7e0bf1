/* InfiniBand and RoCE ports, as Linux shows them under /sys/class/infiniband. */
#pragma once

#include "shared/base/json.h"

/* The RDMA ports of this node, with their counters as they stand. The caller deletes them. */
cJSON *ports_read(void);
/* The same, with each counter's rise since `before`. */
cJSON *ports_since(const cJSON *before);
