/* The tables about collectives. They do not get longer with more ranks. */
#include <math.h>
#include <stdlib.h>

#include "pure/render/imported_tables.h"
#include "pure/render/report_tables.h"
#include "pure/report/describe.h"
#include "pure/report/families.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

/* A collective of the whole job, in mode multi with one stream. */
static bool is_listed_by_size(const struct row *row)
{
    return json_member(row->json, "algbw") && row_in_mode(row, "multi") && row->streams == 1;
}

int widest_collective(const struct view *view)
{
    int widest = 0;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++)
        if (is_listed_by_size(row) && row->ranks > widest)
            widest = row->ranks;
    return widest;
}

bool collective_tables_show(const struct row *row, int widest)
{
    return row->group_count > 0 || (is_listed_by_size(row) && row->ranks == widest);
}

static void add_microseconds(struct table *table, double value)
{
    if (isnan(value))
        table_add_cell(table, "-");
    else if (value < 99.995)
        table_add_cell(table, "%.2f", value);
    else if (value < 9999.95)
        table_add_cell(table, "%.1f", value);
    else
        table_add_cell(table, "%.0f", value);
}

static void print_sizes(const struct view *view)
{
    struct table table = {
        {{"workload", TABLE_LABEL}, {"algbw"}, {"busbw"}, {"time"}, {"p50"}, {"p99"}}};
    const int widest = widest_collective(view);
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        if (!is_listed_by_size(row) || row->ranks != widest)
            continue;
        const cJSON *latency = json_member(row->json, "latency");
        const int decimals = row->value < 1 ? 4 : 2;
        table_add_row(&table);
        table_add_cell(&table, "%s%s", row->label,
                       strcmp(row->transport, "mpi") == 0 ? " mpi" : "");
        table_add_cell(&table, "%.*f", decimals, json_number(row->json, "algbw"));
        table_add_cell(&table, "%.*f", decimals, row->value);
        add_microseconds(&table, json_number(row->json, "time_us"));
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
    if (row->group_count > 0)
        text_format(key, size, "%s\n%s\n%s\n%d", row->label, row->grouping, row->mode,
                    row->streams);
}

static void add_grouping(struct table *table, struct family rounds)
{
    const struct row *first = rounds.rows[0];
    const struct view_group *slowest = &first->groups[0];
    double *values = NULL, fastest = 0;
    int count = 0;
    for (int i = 0; i < rounds.count; i++) {
        for (int j = 0; j < rounds.rows[i]->group_count; j++) {
            const struct view_group *group = &rounds.rows[i]->groups[j];
            values = grow_array(values, count, sizeof *values);
            values[count++] = group->value;
            fastest = fmax(fastest, group->value);
            if (group->value < slowest->value)
                slowest = group;
        }
    }
    char label[256];
    TEXT_SET(label, "%s", first->label);
    if (!row_in_mode(first, "multi"))
        TEXT_ADD(label, ", %s", describe_mode(first).text);
    if (first->streams > 1)
        TEXT_ADD(label, ", %d streams", first->streams);
    table_add_row(table);
    table_add_cell(table, "%s", label);
    table_add_cell(table, "%s", first->grouping);
    table_add_cell(table, "%d", count);
    table_add_figure(table, fastest);
    table_add_figure(table, median(values, count));
    table_add_figure(table, slowest->value);
    table_add_cell(table, "%s", slowest->name);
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

void print_network(const struct view *view)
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
