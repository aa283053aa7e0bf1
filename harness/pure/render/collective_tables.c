/* The tables about collectives. Their length does not grow with the job. */
#include <math.h>
#include <stdlib.h>

#include "pure/render/report_tables.h"
#include "pure/report/describe.h"
#include "pure/report/families.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

static bool is_plain(const struct row *row)
{
    return json_member(row->json, "algbw") && row_in_mode(row, "multi") && row->streams == 1;
}

int widest_collective(const struct view *view)
{
    int widest = 0;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++)
        if (is_plain(row) && row->ranks > widest)
            widest = row->ranks;
    return widest;
}

bool collective_tables_show(const struct row *row, int widest)
{
    return json_member(row->json, "groups") || (is_plain(row) && row->ranks == widest);
}

static void add_microseconds(struct table *table, double value)
{
    if (isnan(value))
        table_add_cell(table, "-");
    else
        table_add_cell(table, "%.*f", (value < 99.995) + (value < 9999.95), value);
}

static void print_sizes(const struct view *view)
{
    struct table table = {
        {{"workload", TABLE_LABEL}, {"algbw"}, {"busbw"}, {"time"}, {"p50"}, {"p99"}}};
    const int widest = widest_collective(view);
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        if (!is_plain(row) || row->ranks != widest)
            continue;
        const cJSON *result = row->json, *latency = json_member(result, "latency");
        const int decimals = row->value < 1 ? 4 : 2;
        table_add_row(&table);
        table_add_cell(&table, "%s%s", result_label(result),
                       json_is(result, "transport", "mpi") ? " mpi" : "");
        table_add_cell(&table, "%.*f", decimals, json_number(result, "algbw"));
        table_add_cell(&table, "%.*f", decimals, row->value);
        add_microseconds(&table, json_number(result, "time_us"));
        add_microseconds(&table, json_number(latency, "p50_us"));
        add_microseconds(&table, json_number(latency, "p99_us"));
    }
    char heading[80];
    TEXT_SET(heading, "Collectives on %d ranks, in GB/s and microseconds", widest);
    table_print(&table, heading, stdout);
}

/* All rounds of pairs make one row. */
static void key_of_grouping(const struct row *row, char *key, size_t size)
{
    const cJSON *result = row->json;
    if (json_member(result, "groups"))
        text_format(key, size, "%s\n%s\n%s\n%d", result_label(result),
                    json_text(result, "grouping"), json_text(result, "mode"),
                    json_int(result, "streams"));
}

static void add_grouping(struct table *table, struct family rounds)
{
    const cJSON *slowest = NULL, *group = NULL, *first = rounds.rows[0]->json;
    double *values = NULL, fastest = 0;
    int count = 0;
    for (int i = 0; i < rounds.count; i++) {
        cJSON_ArrayForEach (group, json_member(rounds.rows[i]->json, "groups")) {
            values = grow_array(values, count, sizeof *values);
            const double value = values[count++] = json_number(group, "value");
            fastest = fmax(fastest, value);
            slowest = !slowest || value < json_number(slowest, "value") ? group : slowest;
        }
    }
    char label[256];
    TEXT_SET(label, "%s", result_label(first));
    if (!json_is(first, "mode", "multi"))
        TEXT_ADD(label, ", %s", describe_mode(first).text);
    if (json_int(first, "streams") > 1)
        TEXT_ADD(label, ", %d streams", json_int(first, "streams"));
    table_add_row(table);
    table_add_cell(table, "%s", label);
    table_add_cell(table, "%s", json_text(first, "grouping"));
    table_add_cell(table, "%d", count);
    table_add_cell(table, "%.3g", fastest);
    table_add_cell(table, "%.3g", median(values, count));
    table_add_cell(table, "%.3g", json_number(slowest, "value"));
    table_add_cell(table, "%s", json_text(slowest, "name"));
    free(values);
}

static void print_groups(const struct view *view)
{
    struct table table = {{{"workload", TABLE_LABEL},
                           {"groups", TABLE_TEXT},
                           {"count"},
                           {"fastest"},
                           {"median"},
                           {"slowest"},
                           {"which is", TABLE_CUT}}};
    struct families groupings = families_make(view, key_of_grouping);
    for (int i = 0; i < groupings.count; i++)
        add_grouping(&table, groupings.items[i]);
    families_free(&groupings);
    table_print(&table, "Who is slow? (bus bandwidth of each group, in GB/s)", stdout);
}

static void print_network(const struct view *view)
{
    const cJSON *network = NULL;
    for (int i = view->row_count - 1; i >= 0 && !network; i--)
        network = json_member(view->rows[i].json, "network");
    if (!network)
        return;
    const cJSON *direct = json_member(network, "gpudirect_rdma");
    const char *state = cJSON_IsTrue(direct) ? "on" : "off";
    print_wrapped(stdout, "", "NCCL's network: %s; GPUDirect RDMA: %s.",
                  *json_text(network, "name") ? json_text(network, "name") : "unknown",
                  cJSON_IsBool(direct) ? state : "unknown");
}

void print_collective_tables(const struct view *view)
{
    print_sizes(view);
    print_groups(view);
    print_network(view);
}
