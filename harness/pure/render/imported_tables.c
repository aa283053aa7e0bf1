#include "pure/render/imported_tables.h"

#include <math.h>
#include <stdlib.h>

#include "pure/render/table.h"
#include "pure/report/families.h"
#include "pure/report/id.h"
#include "shared/base/log.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

enum { ROWS_SHOWN = 60 };

static void print_shown(struct table *table, int count, const char *heading)
{
    table_print(table, heading, stdout);
    if (count > ROWS_SHOWN)
        printf("... and %d more, which --format csv lists\n", count - ROWS_SHOWN);
}

/* A sweep is one collective on one shape, over all its sizes. */
static void key_of_sweep(const struct row *row, char *key, size_t size)
{
    if (row->status != ROW_OK || !row->collective)
        return;
    text_format(key, size, "%s", row->id);
    id_remove(key, "size");
}

/* A result's own value is its slowest group's. */
static double typical_value(const struct row *row)
{
    if (!row->group_count)
        return row->value;
    double *values = allocate((size_t)row->group_count, sizeof *values);
    for (int i = 0; i < row->group_count; i++)
        values[i] = row->groups[i].value;
    const double typical = median(values, row->group_count);
    free(values);
    return typical;
}

static bool is_in_place(const struct row *row)
{
    return cJSON_IsTrue(json_member(row->json, "in_place"));
}

static void add_names(struct table *table, const struct row *row)
{
    char label[320];
    TEXT_SET(label, "%s %s", row->workload, row->dtype);
    if (strcmp(row->variant, "sum") != 0 && strcmp(row->variant, "none") != 0)
        TEXT_ADD(label, " %s", row->variant);
    for (struct id_part part = {0}; id_next_extra(row->id, &part);) {
        const bool is_plain = id_part_value(part, "transport").text == part.text &&
                              id_part_value(part, "groups").text == part.text;
        if (is_plain)
            TEXT_ADD(label, " %.*s", part.length, part.text);
    }
    table_add_row(table);
    table_add_cell(table, "%s", label);
    table_add_cell(table, "%d", row->nodes);
    table_add_cell(table, "%d", row->ranks);
}

static void add_size(struct table *table, const struct row *row)
{
    table_add_cell(table, "%s",
                   row->size >= 0 && row->size < 0x1p63 ? format_bytes((uint64_t)row->size).text
                                                        : "");
}

static const struct row *largest_of(struct family sweep)
{
    const struct row *largest = sweep.rows[0];
    for (int i = 1; i < sweep.count; i++)
        if (sweep.rows[i]->size > largest->size)
            largest = sweep.rows[i];
    return largest;
}

static void add_sweep(struct table *table, struct family sweep)
{
    const struct row *peak = sweep.rows[0], *largest = largest_of(sweep);
    double best = 0;
    for (int i = 0; i < sweep.count; i++) {
        const double value = typical_value(sweep.rows[i]);
        peak = value > best ? sweep.rows[i] : peak;
        best = fmax(best, value);
    }
    add_names(table, largest);
    table_add_cell(table, "%d", sweep.count);
    table_add_figure(table, best);
    add_size(table, peak);
    table_add_figure(table, typical_value(largest));
    add_size(table, largest);
}

static void add_groups(struct table *table, const struct row *row)
{
    const struct view_group *slowest = row->groups;
    for (int i = 1; i < row->group_count; i++)
        if (row->groups[i].value < slowest->value)
            slowest = &row->groups[i];
    add_names(table, row);
    table_add_cell(table, "%d", row->group_count);
    table_add_figure(table, typical_value(row));
    table_add_figure(table, slowest->value);
    table_add_cell(table, "%s", slowest->name);
}

/* The figures in place are nearly the same, so they are shown only where there are no others. */
static void print_sweeps(const struct view *view)
{
    struct table sizes = {{{"collective", TABLE_LABEL},
                           {"nodes"},
                           {"ranks"},
                           {"sizes"},
                           {"peak"},
                           {"at"},
                           {"last"},
                           {"at"}}};
    struct table groups = {{{"collective", TABLE_LABEL},
                            {"nodes"},
                            {"ranks"},
                            {"of"},
                            {"median"},
                            {"slowest"},
                            {"which is", TABLE_TEXT}}};
    struct families sweeps = families_make(view, key_of_sweep);
    bool out_of_place = false, in_place = false;
    int listed = 0, grouped = 0;
    for (int i = 0; i < sweeps.count; i++)
        *(is_in_place(sweeps.items[i].rows[0]) ? &in_place : &out_of_place) = true;
    for (int i = 0; i < sweeps.count; i++) {
        const struct row *largest = largest_of(sweeps.items[i]);
        if (out_of_place && is_in_place(largest))
            continue;
        if (listed++ < ROWS_SHOWN)
            add_sweep(&sizes, sweeps.items[i]);
        if (largest->group_count > 1 && grouped++ < ROWS_SHOWN)
            add_groups(&groups, largest);
    }
    families_free(&sweeps);
    print_shown(&sizes, listed,
                grouped ? "Bus bandwidth in GB/s, of the median node or pair"
                        : "Bus bandwidth in GB/s");
    print_shown(&groups, grouped, "Who is slow? (each node or pair at the last size, in GB/s)");
    if (out_of_place && in_place)
        print_wrapped(stdout, "",
                      "\nThese are out of place. --format csv has every size, and in place too.");
}

static void add_seconds(struct table *table, double seconds)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    int unit = 0;
    for (; seconds < 1 && unit < COUNT_OF(units) - 1; unit++)
        seconds *= 1000;
    table_add_cell(table, "%.4g %s", seconds, units[unit]);
}

static void print_benchmarks(const struct view *view)
{
    struct table table = {{{"benchmark", TABLE_LABEL}, {"time"}, {"samples"}, {"spread"}}};
    int count = 0;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        if (row->status != ROW_OK || row->collective || count++ >= ROWS_SHOWN)
            continue;
        table_add_row(&table);
        table_add_cell(&table, "%s", row->label);
        add_seconds(&table, 1 / row->value);
        table_add_cell(&table, "%d", row->sample_count);
        if (row->sample_count > 1)
            table_add_cell(&table, "%.1f%%", 100 * spread(row->samples, row->sample_count));
    }
    print_shown(&table, count, "Time of one iteration (the median of its samples)");
}

void print_imported_tables(const struct view *view)
{
    print_sweeps(view);
    print_benchmarks(view);
}
