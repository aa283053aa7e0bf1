/* The HTML page's chart of the training and evaluation losses against steps. */
#pragma once

#include <stdio.h>

#include "pure/report/runs.h"

/* Runs of one model on one file share a chart, so a resumed run continues the run before it. Writes
 * nothing if no run has a loss. */
void draw_losses(const struct runs *runs, FILE *out);
