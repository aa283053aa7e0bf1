/* The report on the terminal: a table for each question, what did not run, and the conclusions. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/conclusions.h"
#include "pure/render/report_tables.h"
#include "pure/render/terminal.h"
#include "pure/report/describe.h"
#include "pure/report/differences.h"
#include "pure/report/gpus.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { SENTENCES_SHOWN = 8 }; /* of one topic */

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

static struct description label_of(const struct section *section, const cJSON *result)
{
    const char *transport = json_text(result, "transport");
    struct description out;
    TEXT_SET(out.text, "%s", result_label(result));
    if (*transport && strcmp(transport, "nccl") != 0)
        TEXT_ADD(out.text, " %s", transport);
    if (json_int(result, "streams") > 1 && !section->shows_streams)
        TEXT_ADD(out.text, ", %d streams", json_int(result, "streams"));
    if (json_member(result, "alone"))
        TEXT_ADD(out.text, ", one at a time");
    if (json_number(json_member(result, "memory"), "spilled_bytes") > 0)
        TEXT_ADD(out.text, ", spilled");
    return out;
}

/* A row of a section. A baseline is its own base. */
struct line {
    const struct row *base, *row;
};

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
        const struct description label = label_of(section, row->json);
        const bool is_base = row == lines[i].base;
        const bool repeats =
            !is_base && strcmp(label.text, label_of(section, lines[i - 1].row->json).text) == 0;
        table_add_row(&table);
        table_add_cell(&table, "%s", repeats ? "" : label.text);
        table_add_cell(&table, "%s", only_multi ? "" : describe_mode(row->json).text);
        table_add_cell(&table, "%d", row->ranks);
        if (section->hides_devices)
            table_skip_cell(&table);
        else
            table_add_cell(&table, "%d", row->devices);
        if (json_member(row->json, "latency_us"))
            table_add_cell(&table, "%.4g us each", json_number(row->json, "latency_us"));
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
            lines[count++] = (struct line){base, base};
        lines[count++] = (struct line){base, row};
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
        if ((row->status == ROW_OK) && !shown[row - view->rows] &&
            !collective_tables_show(row, widest))
            lines[count++] = (struct line){row, row};
    }
    const struct section others = {.heading = any_shown ? "Other results" : "Results",
                                   .titles = {"of peak"},
                                   .finish_row = finish_others};
    print_lines(view, &others, lines, count);
    free(lines);
}

static void print_questions(const struct view *view)
{
    bool strong = false;
    for (int i = 0; i < view->row_count; i++)
        strong |= json_is(view->rows[i].json, "scaling", "strong");
    const struct section sections[] = {
        {.heading = strong ? "How does it scale? (strong: the ranks divide the size)"
                           : "How does it scale? (weak: every rank gets the size)",
         .base_of = in_scaling,
         .titles = {"speed-up", "efficiency"},
         .finish_row = finish_scaling},
        {.heading = "How do the modes compare? (multi: a process for each rank; single: one "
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

/* Skipped for one reason, or failed in one way on the same ranks. */
static void key_of_problem(const struct row *row, char *key, size_t size)
{
    const cJSON *lane = NULL;
    if ((row->status == ROW_OK))
        return;
    text_format(key, size, "%s", json_text(row->json, "status"));
    if (row->status == ROW_SKIPPED)
        text_append(key, size, " %s", row->reason);
    cJSON_ArrayForEach (lane, json_member(row->json, "blamed"))
        text_append(key, size, " %d", json_int(lane, "rank"));
}

static void print_problem(struct family alike)
{
    const cJSON *first = alike.rows[0]->json;
    const bool skipped = json_is(first, "status", "skipped");
    const char *mode = json_text(first, "mode");
    for (int i = 0; i < alike.count; i++)
        if (!row_in_mode(alike.rows[i], mode))
            mode = "";
    char what[160];
    if (alike.count > 1)
        TEXT_SET(what, "%d %s%sresults%s", alike.count, mode, *mode ? " " : "",
                 skipped ? "" : ", of which this is the first");
    else
        TEXT_SET(what, "%s, %s, %d rank%s", result_label(first), mode, alike.rows[0]->ranks,
                 text_plural(alike.rows[0]->ranks));
    print_wrapped(stdout, "", "%s (%s):", skipped ? "Skipped" : "FAILED", what);
    print_wrapped(stdout, "  ", "%s", json_text(first, "reason"));
}

static void print_footnotes(const struct view *view)
{
    int measured = 0, skipped = 0;
    bool mixed = false;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        mixed |= view->on_gpu && in_scaling(row) && row->ranks > row->devices;
        measured += (row->status == ROW_OK);
        skipped += row->status == ROW_SKIPPED;
    }
    if (measured)
        print_wrapped(stdout, "",
                      "\nA rate is the median for all ranks together (for a collective, the bus "
                      "bandwidth). Spread is the range of its samples.%s",
                      mixed ? " Where ranks share GPUs, efficiency includes what sharing gives."
                            : "");
    putchar('\n');
    struct families problems = families_make(view, key_of_problem);
    for (int i = 0; i < problems.count; i++)
        print_problem(problems.items[i]);
    families_free(&problems);
    const cJSON *error = NULL;
    cJSON_ArrayForEach (error, json_member(view->json, "errors"))
        print_wrapped(stdout, "FAILED: ", "%s", cJSON_IsString(error) ? error->valuestring : "");
    printf("%d result%s measured and validated, %d skipped, %d failed.\n", measured,
           text_plural(measured), skipped, view->row_count - measured - skipped);
}

/* Each topic is named once, with its sentences beside it. */
static void print_conclusions(const struct view *view)
{
    struct conclusions all = conclusions_draw(view);
    int width = 0;
    for (int i = 0; i < all.count; i++)
        width = (int)fmax(width, (double)strlen(all.items[i].topic));
    if (all.count)
        puts("\nConclusions");
    for (int first = 0, end = 0; first < all.count; first = end) {
        const char *topic = all.items[first].topic;
        char lead[32], indent[32];
        TEXT_SET(lead, " %s:%*s", topic, width + 1 - (int)strlen(topic), "");
        TEXT_SET(indent, "%*s", (int)strlen(lead), "");
        for (; end < all.count && strcmp(all.items[end].topic, topic) == 0; end++)
            if (end - first < SENTENCES_SHOWN)
                print_wrapped(stdout, end == first ? lead : indent, "%s", all.items[end].text);
        if (end - first > SENTENCES_SHOWN)
            print_wrapped(stdout, indent, "... and %d more, which the HTML report lists.",
                          end - first - SENTENCES_SHOWN);
    }
    conclusions_free(&all);
}

void print_results(const cJSON *report)
{
    struct view view = view_make(report);
    print_questions(&view);
    print_device_tables(&view);
    print_collective_tables(&view);
    print_training_tables(&view);
    print_footnotes(&view);
    print_conclusions(&view);
    view_free(&view);
}
