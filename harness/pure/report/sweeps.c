#include "pure/report/sweeps.h"

#include "pure/report/id.h"
#include "shared/base/text.h"

struct description sweep_settings(const struct row *row)
{
    static const char *const settings[] = {"aggregated", "split"};
    struct description out = {""};
    if (!json_is(row->json, "op", "sum"))
        text_list_once(out.text, sizeof out.text, json_text(row->json, "op"));
    if (cJSON_IsTrue(json_member(row->json, "graph")))
        text_list_once(out.text, sizeof out.text, "graph");
    for (int i = 0; i < COUNT_OF(settings); i++) {
        char value[32];
        if (id_value(row->id, settings[i], value, sizeof value))
            TEXT_ADD(out.text, "%s%s %s", *out.text ? ", " : "", settings[i], value);
    }
    return out;
}

void write_sweep_key(const struct row *row, char *key, size_t size)
{
    if (row->status == ROW_OK && row->collective)
        text_format(key, size, "%s\n%s\n%s\n%d\n%d", row->workload, row->dtype,
                    sweep_settings(row).text, row->ranks, row->nodes);
}

static bool is_in_place(const struct row *row)
{
    return cJSON_IsTrue(json_member(row->json, "in_place"));
}

const struct row *sweep_end(struct family sweeps)
{
    const struct row *end = sweeps.rows[0];
    for (int i = 1; i < sweeps.count; i++)
        if (sweeps.rows[i]->group_count > end->group_count)
            end = sweeps.rows[i];
    const int most_groups = end->group_count;
    for (int i = 0; i < sweeps.count; i++) {
        const struct row *row = sweeps.rows[i];
        const bool is_later = row->size > end->size || (row->size == end->size && is_in_place(end));
        if (is_later && 4 * row->group_count >= 3 * most_groups)
            end = row;
    }
    return end;
}
