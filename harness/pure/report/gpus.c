#include "pure/report/gpus.h"

#include <math.h>
#include <string.h>

#include "shared/base/text.h"

bool row_feeds_verdicts(const struct row *row)
{
    return strcmp(row->workload, "matmul") != 0 || strcmp(row->variant, "tensor") != 0;
}

bool row_shows_gpu_speed(const struct row *row)
{
    const bool computes =
        strcmp(row->workload, "vecadd") == 0 || strcmp(row->workload, "matmul") == 0;
    const bool limited = row->mps_percentage > 0 && row->mps_percentage < 100;
    return row->status == ROW_OK && computes && row->gpus == row->ranks && !limited &&
           row_feeds_verdicts(row) && !row->spilled && slowest_entry(row);
}

bool row_shares_one_gpu(const struct row *row)
{
    return row->gpus == 1 && row->ranks > 1 && !row->collective;
}

void write_workload_key(const struct row *row, char *key, size_t size)
{
    text_format(key, size, "%s %s %s", row->workload, row->variant, row->dtype);
}

static bool is_larger(const struct row *a, const struct row *b)
{
    if (islessgreater(a->size, b->size))
        return a->size > b->size;
    if (a->ranks != b->ranks)
        return a->ranks > b->ranks;
    if (row_in_mode(a, "multi") != row_in_mode(b, "multi"))
        return row_in_mode(a, "multi");
    return a->streams < b->streams;
}

const struct row *largest_row(struct family family)
{
    const struct row *largest = family.rows[0];
    for (int i = 1; i < family.count; i++)
        if (is_larger(family.rows[i], largest))
            largest = family.rows[i];
    return largest;
}

const struct view_entry *slowest_entry(const struct row *row)
{
    const struct view_entry *slowest = NULL;
    for (int i = 0; i < row->entry_count; i++) {
        const struct view_entry *entry = &row->entries[i];
        if (entry->value > 0 && (!slowest || entry->value < slowest->value))
            slowest = entry;
    }
    return slowest;
}

bool lane_throttled_by(const cJSON *entry, const char *reason)
{
    const cJSON *name = NULL;
    cJSON_ArrayForEach (name, json_member(json_member(entry, "telemetry"), "throttles"))
        if (cJSON_IsString(name) && strcmp(name->valuestring, reason) == 0)
            return true;
    return false;
}
