/* Gauges that are not a sheet's columns. */
#pragma once

#include "shared/base/json.h"

/* Its samples must follow each other. */
struct metric {
    const char *name, *help;
    bool started; /* its heading has been written */
};

/* Keys and texts in turn. A label whose text is NULL or "" is left out. */
#define METRIC_LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `labels` may be NULL. A value that is not finite writes nothing. */
void metric_put(struct metric *metric, const char *const *labels, double value, FILE *out);

/* A sample for each --label. They are kept apart from the figures, whose series would otherwise
 * start anew with every commit. `report` may be NULL. */
void metric_put_labels(struct metric *metric, const char *report, const cJSON *labels, FILE *out);
#define LABEL_INFO_HELP "1 for each --label of the run."
#define PASSED_HELP "1 if the verdict as a whole is a pass, else 0."
