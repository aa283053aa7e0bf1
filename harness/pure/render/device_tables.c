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
    const struct view_entry *slowest = slowest_entry(row);
    const cJSON *state = json_member(slowest->json, "telemetry");
    const double value = slowest->value, peak = slowest->peak;
    const double in_graph = json_number(slowest->json, "gapless_value");
    table_add_row(table);
    table_add_cell(table, "%s", row->label);
    table_add_cell(table, "%d", slowest->rank);
    table_add_cell(table, "%s", describe_rate(value, row->unit).text);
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
    if (!isnan(in_graph))
        table_add_cell(table, "%s", describe_rate(in_graph, row->unit).text);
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

static void add_pair(struct table *table, const struct row *row, int from, int to, int decimals)
{
    for (const struct view_pair *pair = row->pairs; pair < row->pairs + row->pair_count; pair++) {
        if (pair->from == from && pair->to == to) {
            table_add_cell(table, "%.*f%s", decimals, pair->value, pair->direct ? "" : "*");
            return;
        }
    }
    table_add_cell(table, "-");
}

/* Copies between the GPUs of the first node. The report has those of every node. */
static void print_matrix(const struct row *row)
{
    const char *host = row->pairs[0].host;
    struct table table = {{{"from"}}};
    struct short_text titles[MATRIX_MAX];
    int ranks[MATRIX_MAX], count = 0;
    for (int i = 0; i < row->entry_count && count < MATRIX_MAX; i++) {
        if (strcmp(row->entries[i].host, host) != 0)
            continue;
        ranks[count] = row->entries[i].rank;
        TEXT_SET(titles[count].text, "%d", ranks[count]);
        table.columns[count + 1].title = titles[count].text;
        count++;
    }
    for (int from = 0; from < count; from++) {
        table_add_row(&table);
        table_add_cell(&table, "%d", ranks[from]);
        for (int to = 0; to < count; to++)
            add_pair(&table, row, ranks[from], ranks[to], count <= 10 ? 1 : 0);
    }
    char heading[512];
    TEXT_SET(heading, "%s on %s in GB/s, from a row's rank to a column's (*: through the host)",
             row->label, host);
    table_print(&table, heading, stdout);
}

void print_device_tables(const struct view *view)
{
    print_limits(view);
    print_links(view);
    for (int i = 0; i < view->row_count; i++)
        if (view->rows[i].pair_count > 0)
            print_matrix(&view->rows[i]);
}
