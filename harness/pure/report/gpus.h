/* Which of a report's results speak for single GPUs. */
#pragma once

#include "pure/report/view.h"

#define ABOVE_PEAK_WARNING "No GPU passes its peak, so the peak or the timing is wrong."

/* A vecadd or matmul in which each rank had a whole GPU to itself, and its data was on it. */
bool row_shows_gpu_speed(const struct row *row);

/* The same for all sizes, modes and rank counts of a workload, variant and type. */
void write_workload_key(const struct row *row, char *key, size_t size);
/* Of rows of one workload: the largest size, then the most ranks, then multi with one stream. */
const struct row *most_telling_row(struct family family);

/* The entry of "per_rank" with the lowest rate, or NULL. */
const cJSON *slowest_lane(const struct row *row);
bool lane_throttled_by(const cJSON *lane, const char *reason);
