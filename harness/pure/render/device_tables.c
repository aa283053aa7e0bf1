/* The tables about single GPUs: their limits, their state and their copies. */
#include <math.h>

#include "pure/render/report_tables.h"
#include "pure/report/describe.h"
#include "pure/report/gpus.h"
#include "shared/base/text.h"

enum { MATRIX_MAX = 16 };

static void key_of_label(const struct row *row, char *key, size_t size)
{
    if (row_shows_gpu_speed(row))
        text_format(key, size, "%s", row->label);
}

static void add_limit(struct table *table, const struct row *row)
{
    static const char *const readings[] = {"sm_mhz", "watts", "celsius"};
    const cJSON *lane = slowest_entry(row)->json, *state = json_member(lane, "telemetry");
    const char *unit = row->unit;
    const double value = json_number(lane, "value"), peak = json_number(lane, "peak");
    table_add_row(table);
    table_add_cell(table, "%s", row->label);
    table_add_cell(table, "%d", json_int(lane, "rank"));
    table_add_cell(table, "%s", describe_rate(value, unit).text);
    if (isnan(peak))
        table_add_cell(table, "unknown");
    else
        table_add_cell(table, "%.0f%%", 100 * value / peak);
    for (int i = 0; i < COUNT_OF(readings); i++) {
        if (isnan(json_number(state, readings[i])))
            table_skip_cell(table);
        else
            table_add_cell(table, "%d", json_int(state, readings[i]));
    }
    if (value > peak)
        table_add_remark(table, ABOVE_PEAK_WARNING);
    if (!isnan(json_number(lane, "gapless_value")))
        table_add_cell(table, "%s", describe_rate(json_number(lane, "gapless_value"), unit).text);
}

static void print_limits(const struct view *view)
{
    struct table table = {{{"workload", TABLE_LABEL},
                           {"rank"},
                           {"sustained"},
                           {"of peak"},
                           {"MHz"},
                           {"W"},
                           {"C"},
                           {"in a graph"}}};
    struct families labels = families_make(view, key_of_label);
    bool bursts = false;
    for (int i = 0; i < labels.count; i++) {
        const struct row *row = largest_row(labels.items[i]);
        add_limit(&table, row);
        bursts |= !isnan(json_number(slowest_entry(row)->json, "gapless_value"));
    }
    families_free(&labels);
    table_print(&table,
                bursts ? "How close is a GPU to its limit? (the slowest GPU; in a graph: a short "
                         "burst without launch gaps)"
                       : "How close is a GPU to its limit? (the slowest GPU)",
                stdout);
}

static void add_link(struct table *table, const struct row *together)
{
    const struct view_entry *slowest = slowest_entry(together->by_link.base);
    const double alone = slowest ? slowest->value : NAN;
    table_add_row(table);
    table_add_cell(table, "%s", together->label);
    table_add_cell(table, "%s", describe_rate(alone, "GB/s").text);
    table_add_cell(table, "%s", describe_rate(together->value, "GB/s").text);
    table_add_cell(table, "%.0f%%", 100 * json_number(together->by_link.json, "kept"));
}

static void print_links(const struct view *view)
{
    struct table table = {
        {{"workload", TABLE_LABEL}, {"slowest alone"}, {"all together"}, {"kept"}}};
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++)
        if (row->by_link.base)
            add_link(&table, row);
    table_print(&table,
                "Do GPUs share their way to the host? (kept: the share of its own rate alone that "
                "the average GPU keeps)",
                stdout);
}

static void add_pair(struct table *table, const cJSON *pairs, int from, int to, int decimals)
{
    const cJSON *pair = NULL;
    cJSON_ArrayForEach (pair, pairs)
        if (json_int(pair, "from") == from && json_int(pair, "to") == to)
            break;
    if (pair)
        table_add_cell(table, "%.*f%s", decimals, json_number(pair, "value"),
                       cJSON_IsTrue(json_member(pair, "direct")) ? "" : "*");
    else
        table_add_cell(table, "-");
}

/* The first node's; the report has every node's. */
static void print_matrix(const cJSON *result)
{
    const cJSON *pairs = json_member(result, "pairs"), *lane = NULL;
    const char *host = json_text(pairs->child, "host");
    struct table table = {{{"from"}}};
    struct short_text titles[MATRIX_MAX];
    int ranks[MATRIX_MAX], count = 0;
    cJSON_ArrayForEach (lane, json_member(result, "per_rank")) {
        if (!json_is(lane, "host", host) || count == MATRIX_MAX)
            continue;
        ranks[count] = json_int(lane, "rank");
        TEXT_SET(titles[count].text, "%d", ranks[count]);
        table.columns[count + 1].title = titles[count].text;
        count++;
    }
    for (int from = 0; from < count; from++) {
        table_add_row(&table);
        table_add_cell(&table, "%d", ranks[from]);
        for (int to = 0; to < count; to++)
            add_pair(&table, pairs, ranks[from], ranks[to], count <= 10);
    }
    char heading[512];
    TEXT_SET(heading, "%s on %s in GB/s, from a row's rank to a column's (*: through the host)",
             result_label(result), host);
    table_print(&table, heading, stdout);
}

void print_device_tables(const struct view *view)
{
    print_limits(view);
    print_links(view);
    for (int i = 0; i < view->row_count; i++)
        if (cJSON_GetArraySize(json_member(view->rows[i].json, "pairs")) > 0)
            print_matrix(view->rows[i].json);
}
