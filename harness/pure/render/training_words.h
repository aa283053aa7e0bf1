/* What the terminal, Markdown and HTML all say about training, in the same words. */
#pragma once

#include "pure/render/conclusions.h"
#include "pure/render/document.h"
#include "pure/report/describe.h"

/* The train command's model, files and losses, a topic each. */
struct conclusions training_summary(const cJSON *training);
/* The prompt and the model's continuation, if the run made one. */
void training_sample(const cJSON *training, struct document *d);

/* What else may have made the row's straggler look slow, such as "noise"; NULL if nothing. */
const char *straggler_doubt(const struct row *row);
/* "rank 2 on node1, GPU 0000:32:00.0 computes 1.12x as long as the others", followed by any doubt.
 * It is "" if the row has no straggler. */
struct description describe_straggler(const struct row *row);
/* The same as a sentence, for a row that has a straggler. */
struct description describe_straggler_fully(const struct row *row);
/* All parts of a step get the same decimals of a millisecond, so that they can be added up. */
int step_decimals(double step_seconds);
/* The number alone. */
struct short_text describe_milliseconds(double seconds, double step_seconds);
