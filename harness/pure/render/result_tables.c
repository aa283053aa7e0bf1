/* The terminal's tables of rates: by ranks, by mode, on a shared GPU, by streams, and the rest. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/report_tables.h"
#include "pure/report/describe.h"
#include "pure/report/differences.h"
#include "pure/report/gpus.h"
#include "shared/base/text.h"

struct section {
    const char *heading;
    /* The baseline that puts a row in this section, or NULL. */
    const struct row *(*base_of)(const struct row *row);
    const char *titles[2]; /* of the columns that finish_row fills */
    enum table_fit last_fit;
    void (*finish_row)(struct table *table, const struct row *row, bool is_base);
    bool shows_streams, hides_devices;
};

static const struct row *smaller_run(const struct row *row)
{
    return row->by_scale.base == row ? NULL : row->by_scale.base;
}

static const struct row *in_sharing(const struct row *row)
{
    return row_shares_one_gpu(row) ? smaller_run(row) : NULL;
}

/* A row whose baseline is in another mode is shown among the modes instead. */
static const struct row *in_scaling(const struct row *row)
{
    const struct row *base = row_shares_one_gpu(row) ? NULL : smaller_run(row);
    return base && row_in_mode(base, row->mode) ? base : NULL;
}

static const struct row *in_modes(const struct row *row)
{
    return in_sharing(row) ? NULL : row->by_mode.base;
}

static const struct row *in_streams(const struct row *row)
{
    return row->by_streams.base;
}

static void add_difference(struct table *table, const struct row *row, struct comparison against)
{
    if (against.base)
        table_add_cell(table, "%s", describe_difference(row_difference(row, against)).text);
}

static void finish_scaling(struct table *table, const struct row *row, bool is_base)
{
    const double kept = row->by_scale.bandwidth_kept;
    const double efficiency = row->by_scale.efficiency;
    if (is_base)
        return;
    if (!isnan(kept)) {
        table_skip_cell(table);
        table_add_cell(table, "%.0f%% kept", 100 * kept);
        return;
    }
    table_add_cell(table, "%.2fx", row->by_scale.speedup);
    if (!isnan(efficiency))
        table_add_cell(table, "%.0f%%", 100 * efficiency);
}

static void finish_modes(struct table *table, const struct row *row, bool is_base)
{
    table_skip_cell(table);
    if (!is_base)
        add_difference(table, row, row->by_mode);
}

static void finish_sharing(struct table *table, const struct row *row, bool is_base)
{
    if (is_base)
        return;
    table_add_cell(table, "%.2fx", row->by_scale.speedup);
    add_difference(table, row, row->by_mode);
}

static void finish_streams(struct table *table, const struct row *row, bool is_base)
{
    table_add_cell(table, "%d", row->streams);
    if (!is_base)
        add_difference(table, row, row->by_streams);
}

static void finish_others(struct table *table, const struct row *row, bool is_base)
{
    (void)is_base;
    if (!isnan(json_number(row->json, "percent_of_peak")))
        table_add_cell(table, "%.0f%%", json_number(row->json, "percent_of_peak"));
}

static struct description label_of(const struct section *section, const struct row *row)
{
    struct description out;
    TEXT_SET(out.text, "%s", row->label);
    if (*row->transport && strcmp(row->transport, "nccl") != 0)
        TEXT_ADD(out.text, " %s", row->transport);
    if (row->streams > 1 && !section->shows_streams)
        TEXT_ADD(out.text, ", %d streams", row->streams);
    if (row->alone)
        TEXT_ADD(out.text, ", one at a time");
    if (row->spilled)
        TEXT_ADD(out.text, ", spilled");
    return out;
}

/* A line of a section's table. On a baseline's own line, both are the baseline. */
struct line {
    const struct row *base, *row;
};

/* Each baseline, and then its rows in order of ranks. */
static int by_base(const void *first, const void *second)
{
    const struct line *a = first, *b = second;
    if (a->base != b->base)
        return (int)(a->base - b->base);
    if (a->row == a->base || b->row == b->base)
        return (b->row == b->base) - (a->row == a->base);
    if (a->row->ranks != b->row->ranks)
        return a->row->ranks < b->row->ranks ? -1 : 1;
    return (int)(a->row - b->row);
}

static void print_lines(const struct view *view, const struct section *section,
                        const struct line *lines, int count)
{
    struct table table = {{{"workload", TABLE_LABEL},
                           {"mode", TABLE_TEXT},
                           {"ranks"},
                           {devices_title(view)},
                           {"rate"},
                           {"spread"},
                           {section->titles[0]},
                           {section->titles[1], section->last_fit}}};
    bool only_multi = true;
    for (int i = 0; i < count; i++)
        only_multi &= row_in_mode(lines[i].row, "multi");
    for (int i = 0; i < count; i++) {
        const struct row *row = lines[i].row;
        const struct description label = label_of(section, row);
        const bool is_base = row == lines[i].base;
        const bool repeats =
            !is_base && strcmp(label.text, label_of(section, lines[i - 1].row).text) == 0;
        table_add_row(&table);
        table_add_cell(&table, "%s", repeats ? "" : label.text);
        table_add_cell(&table, "%s", only_multi ? "" : describe_mode(row).text);
        table_add_cell(&table, "%d", row->ranks);
        if (section->hides_devices)
            table_skip_cell(&table);
        else
            table_add_cell(&table, "%d", row->devices);
        if (json_member(row->json, "latency_us"))
            table_add_cell(&table, "%.4g us each", json_number(row->json, "latency_us"));
        else if (row_is_program(row)) /* its unit is the user's, and takes no prefix */
            table_add_cell(&table, "%s", describe_figure(row->value, row->unit).text);
        else
            table_add_cell(&table, "%s", describe_rate(row->value, row->unit).text);
        if (isnan(json_number(row->json, "spread")))
            table_skip_cell(&table);
        else
            table_add_cell(&table, "%.1f%%", 100 * json_number(row->json, "spread"));
        section->finish_row(&table, row, is_base);
    }
    table_print(&table, section->heading, stdout);
}

/* Each baseline, followed by the rows that are compared with it. Marks them as shown. */
static void print_section(const struct view *view, const struct section *section, bool *shown)
{
    struct line *lines = allocate(2 * (size_t)view->row_count, sizeof *lines);
    bool *listed_as_base = allocate((size_t)view->row_count, sizeof *listed_as_base);
    int count = 0;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        const struct row *base = section->base_of(row);
        if (!base || base == row)
            continue;
        if (!listed_as_base[base - view->rows])
            lines[count++] = (struct line){.base = base, .row = base};
        lines[count++] = (struct line){.base = base, .row = row};
        listed_as_base[base - view->rows] = true;
        shown[base - view->rows] = shown[row - view->rows] = true;
    }
    qsort(lines, (size_t)count, sizeof *lines, by_base);
    print_lines(view, section, lines, count);
    free(listed_as_base);
    free(lines);
}

static void print_others(const struct view *view, const bool *shown)
{
    struct line *lines = allocate((size_t)view->row_count, sizeof *lines);
    const int widest = widest_collective(view);
    int count = 0;
    bool any_shown = false;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        any_shown |= shown[row - view->rows];
        if (row->status == ROW_OK && !shown[row - view->rows] &&
            !collective_tables_show(row, widest))
            lines[count++] = (struct line){.base = row, .row = row};
    }
    const struct section others = {.heading = any_shown ? "Other results" : "Results",
                                   .titles = {"of peak"},
                                   .finish_row = finish_others};
    print_lines(view, &others, lines, count);
    free(lines);
}

bool scaling_table_shares_gpus(const struct view *view)
{
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++)
        if (view->on_gpu && in_scaling(row) && row->ranks > row->devices)
            return true;
    return false;
}

static const char *scaling_heading(const struct view *view)
{
    if (view->program)
        return "How does it scale? (a rank is one copy's work)";
    for (int i = 0; i < view->row_count; i++)
        if (view->rows[i].strong)
            return "How does it scale? (strong: the ranks divide the size)";
    return "How does it scale? (weak: every rank gets the size)";
}

void print_result_tables(const struct view *view)
{
    const struct section sections[] = {
        {.heading = scaling_heading(view),
         .base_of = in_scaling,
         .titles = {"speed-up", "efficiency"},
         .finish_row = finish_scaling},
        {.heading =
             view->program
                 ? "How do the modes compare? (multi: a copy for each rank; single: one copy "
                   "that does the work of all; mps: as multi, under NVIDIA's MPS)"
                 : "How do the modes compare? (multi: a process for each rank; single: one "
                   "process with a thread for each; mps: as multi, under NVIDIA's MPS)",
         .base_of = in_modes,
         .titles = {"", "against multi"},
         .last_fit = TABLE_TEXT,
         .finish_row = finish_modes},
        {.heading = "What does sharing one GPU give? (gain: against the first row)",
         .base_of = in_sharing,
         .titles = {"gain", "against multi"},
         .last_fit = TABLE_TEXT,
         .finish_row = finish_sharing,
         .hides_devices = true},
        {.heading = "What do more streams give?",
         .base_of = in_streams,
         .titles = {"streams", "against the first"},
         .last_fit = TABLE_TEXT,
         .finish_row = finish_streams,
         .shows_streams = true},
    };
    bool *shown = allocate((size_t)view->row_count, sizeof *shown);
    for (int i = 0; i < COUNT_OF(sections); i++)
        print_section(view, &sections[i], shown);
    print_others(view, shown);
    free(shown);
}
