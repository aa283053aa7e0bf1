/* The Prometheus text of saved runs. They are taken one at a time, since their ranks' figures may
 * not fit in memory together. */
#pragma once

#include <stdio.h>

#include "pure/render/sheet.h"
#include "pure/render/sheet_prometheus.h"
#include "pure/report/runs.h"

struct run_metrics {
    FILE *out;
    bool has_paths; /* each series names its report */
    int count;
    struct metric rank_value;
    struct sheet results;
    cJSON *labels; /* each run's, by its path */
};

/* Nothing else may be written to `out` from the start to the finish. */
struct run_metrics run_metrics_start(bool has_paths, FILE *out);
/* The newest run must come first: the verdict is taken from it. */
void run_metrics_add(struct run_metrics *metrics, const struct run *run);
void run_metrics_finish(struct run_metrics *metrics);

/* All three steps, for runs that are loaded. */
void render_run_metrics(const struct runs *runs, FILE *out);
