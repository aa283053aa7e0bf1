/* Each node's verdict and figures, for Prometheus. docs/history.md lists the metrics. */
#pragma once

#include "shared/base/json.h"

/* `acceptance` may be any tree; only its "nodes" are read. */
void render_node_metrics(const cJSON *acceptance, FILE *out);
