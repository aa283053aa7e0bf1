/* Heat maps: which rank, or which pair, is slower than its like. */
#pragma once

#include "shared/base/json.h"

/* Each writes a section of the page, or nothing if the report has no such figures. */
void draw_rank_heat(const cJSON *report, FILE *out);
void draw_pair_heat(const cJSON *report, FILE *out);

/* What the two share. */
struct box {
    double x, y, width, height;
};
/* `share` is the rate over the median. */
void draw_cell(FILE *out, struct box box, double share, const char *tip);
/* The upper median of the items' values: where half are slow, the others are the norm. */
double median_value(const cJSON *list);

struct rank_map {
    const cJSON **ranks; /* by number; the caller frees the array */
    int count, columns;
    double left, column_width;
};
struct rank_map map_ranks(const cJSON *report);
/* NULL if there is none. */
const cJSON *rank_numbered(const struct rank_map *map, double number);
