#include "pure/report/gpus.h"

#include <math.h>
#include <string.h>

#include "shared/base/text.h"

bool row_shows_gpu_speed(const struct row *row)
{
    const cJSON *result = row->result;
    const bool computes =
        json_is(result, "workload", "vecadd") || json_is(result, "workload", "matmul");
    const bool throttled = row_mps_percentage(row) > 0 && row_mps_percentage(row) < 100;
    const bool spilled = json_number(json_member(result, "memory"), "spilled_bytes") > 0;
    return row->ok && computes && json_int(result, "gpus") == row->ranks && !throttled &&
           !spilled && slowest_lane(row);
}

void write_workload_key(const struct row *row, char *key, size_t size)
{
    text_format(key, size, "%s %s %s", json_text(row->result, "workload"),
                json_text(row->result, "variant"), json_text(row->result, "dtype"));
}

static bool tells_more(const struct row *a, const struct row *b)
{
    const double keys[][2] = {
        {json_number(a->result, "size"), json_number(b->result, "size")},
        {a->ranks, b->ranks},
        {json_is(a->result, "mode", "multi"), json_is(b->result, "mode", "multi")},
        {-json_int(a->result, "streams"), -json_int(b->result, "streams")},
    };
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (islessgreater(keys[i][0], keys[i][1]))
            return keys[i][0] > keys[i][1];
    return false;
}

const struct row *most_telling_row(struct family family)
{
    const struct row *best = family.rows[0];
    for (int i = 1; i < family.count; i++)
        if (tells_more(family.rows[i], best))
            best = family.rows[i];
    return best;
}

const cJSON *slowest_lane(const struct row *row)
{
    const cJSON *lane = NULL, *slowest = NULL;
    cJSON_ArrayForEach (lane, json_member(row->result, "per_rank"))
        if (json_number(lane, "value") > 0 &&
            (!slowest || json_number(lane, "value") < json_number(slowest, "value")))
            slowest = lane;
    return slowest;
}

bool lane_throttled_by(const cJSON *lane, const char *reason)
{
    const cJSON *name = NULL;
    cJSON_ArrayForEach (name, json_member(json_member(lane, "telemetry"), "throttles"))
        if (cJSON_IsString(name) && strcmp(name->valuestring, reason) == 0)
            return true;
    return false;
}
