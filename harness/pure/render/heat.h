/* Heat maps: which rank, or which pair, is slower than the others. */
#pragma once

#include <stdio.h>

#include "pure/report/view.h"

/* Each writes a section of the page, or nothing if the report has no such figures. */
void draw_rank_heat(const struct view *view, FILE *out);
void draw_pair_heat(const struct view *view, FILE *out);

/* What the two share. */
struct box {
    double x, y, width, height;
};
/* `share` is the rate over the upper median: where half are slow, the others are the norm.
 * 0 is a measurement that failed. */
void draw_cell(FILE *out, struct box box, double share, const char *tip);
/* NULL unless the report has the rank, and its number is below the count of ranks. A node's own
 * report has higher numbers, and gets no map of them. */
const struct view_rank *mapped_rank(const struct view *view, int number);
