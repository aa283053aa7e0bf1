/* The terminal's table of what each copy of a user's program takes. */
#include <math.h>

#include "pure/render/report_tables.h"
#include "pure/report/describe.h"

static void add_seconds(struct table *table, double seconds)
{
    if (seconds < 1)
        table_add_cell(table, "%.1f ms", 1e3 * seconds);
    else
        table_add_cell(table, "%.2f s", seconds);
}

void print_program_table(const struct view *view)
{
    struct table table = {{{"mode", TABLE_TEXT},
                           {"ranks"},
                           {devices_title(view)},
                           {"streams"},
                           {"time"},
                           {"worst"},
                           {"GPU memory"},
                           {"printed"},
                           {"overlap"}}};
    bool has_streams = false;
    for (int i = 0; i < view->row_count; i++)
        has_streams |= view->rows[i].streams > 1;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        const cJSON *printed = json_member(json_member(row->json, "program"), "printed");
        if (isnan(row->copy_seconds))
            continue;
        table_add_row(&table);
        table_add_cell(&table, "%s", describe_mode(row).text);
        table_add_cell(&table, "%d", row->ranks);
        table_add_cell(&table, "%d", row->devices);
        table_add_cell(&table, "%.0d", has_streams ? row->streams : 0); /* 0 prints nothing */
        add_seconds(&table, row->copy_seconds);
        add_seconds(&table, row->worst_copy_seconds);
        if (row->gpu_bytes > 0 && row->gpu_bytes < 0x1p63)
            table_add_cell(&table, "%s", format_bytes((uint64_t)row->gpu_bytes).text);
        else
            table_skip_cell(&table);
        if (!printed)
            continue;
        table_add_cell(
            &table, "%s",
            describe_figure(json_number(printed, "median"), json_text(printed, "unit")).text);
        if (row->ranks > 1)
            table_add_cell(&table, "%.0f%%", 100 * row->overlap);
    }
    table_print(&table, "What does each copy take? (the median of its runs, and the worst time)",
                stdout);
}
