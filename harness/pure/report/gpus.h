/* What a report's results say about single GPUs. */
#pragma once

#include "pure/report/families.h"

/* False for the tensor matmul: if that is slow or wrong, our kernel is a likelier cause than the
 * GPU. */
bool row_feeds_verdicts(const struct row *row);

#define ABOVE_PEAK_WARNING "No GPU can pass its peak, so the peak or the timing is wrong."

/* A vecadd or matmul in which each rank had a whole GPU to itself, and its data was on it. */
bool row_shows_gpu_speed(const struct row *row);
/* Several ranks compute on one GPU, and on no other. */
bool row_shares_one_gpu(const struct row *row);

/* The same for all sizes, modes and rank counts of a workload, variant and type. */
void write_workload_key(const struct row *row, char *key, size_t size);
/* Of rows of one workload: the largest size, then the most ranks, then multi with one stream. */
const struct row *largest_row(struct family family);

/* The rank with the lowest rate, or NULL. */
const struct view_entry *slowest_entry(const struct row *row);
/* `entry` is an item of "per_rank", and `reason` one of NVML's, such as "power_cap". */
bool lane_throttled_by(const cJSON *entry, const char *reason);
