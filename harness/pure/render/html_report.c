/* The HTML report: the verdict, a section for each question, and the table. */
#include "pure/render/html_report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/chart.h"
#include "pure/render/fleet_page.h"
#include "pure/render/heat.h"
#include "pure/render/loss_chart.h"
#include "pure/render/report_sheets.h"
#include "pure/render/sheet_formats.h"
#include "pure/render/training_page.h"
#include "pure/report/describe.h"
#include "pure/report/differences.h"
#include "pure/report/gpus.h"
#include "pure/report/labels.h"
#include "pure/report/match.h"
#include "pure/report/view.h"
#include "shared/base/text.h"

enum { BARS_MAX = 16, DATE_LENGTH = 10 };

static struct dot dot_of(const struct row *row, const char *chart, const char *series, double x)
{
    return (struct dot){
        .chart = chart, .series = series, .unit = row->unit, .x = x, .y = row->value};
}

/* Adds the result's dot, and that of its ideal rate. */
static void add_scaling_dots(struct dots *dots, const char *chart, const struct row *row,
                             const struct row *base)
{
    const struct short_text mode = describe_mode(row);
    struct dot dot = dot_of(row, chart, mode.text, row->ranks);
    TEXT_SET(dot.at.text, "%d", row->ranks);
    dots_add(dots, dot);
    dot.series = SERIES_IDEAL;
    dot.y = base->value;
    if (!row->collective)
        dot.y *= fmax(1, row->devices) / fmax(1, base->devices);
    dots_add(dots, dot);
}

static void draw_scaling(const struct view *view, FILE *out)
{
    struct dots dots = {0};
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        const struct row *base = row->by_scale.base;
        if (!base || row->ranks < 1 || base->ranks < 1)
            continue;
        char chart[512];
        TEXT_SET(chart, "%s%s", base->label, describe_extras(base).text);
        if (base->streams > 1)
            TEXT_ADD(chart, ", %d streams", base->streams);
        if (!row_in_mode(base, "multi"))
            TEXT_ADD(chart, ", %s", base->mode);
        if (row_shares_one_gpu(row))
            TEXT_ADD(chart, ", sharing one GPU");
        add_scaling_dots(&dots, chart, row, base);
        if (row_shares_one_gpu(row)) /* that is a chart of its own, which needs the baseline too */
            add_scaling_dots(&dots, chart, base, base);
    }
    draw_lines(
        out,
        (struct section){.title = "How does it scale?",
                         .explanation =
                             "The rate of all ranks together. The ideal grows with the GPUs or "
                             "cores in use; a collective's is to keep its bus bandwidth.",
                         .x_title = "ranks"},
        &dots);
}

static void key_of_mode_baseline(const struct row *row, char *key, size_t size)
{
    if (row->by_mode.base)
        text_format(key, size, "%s", row->by_mode.base->id);
}

static void key_of_stream_baseline(const struct row *row, char *key, size_t size)
{
    if (row->by_streams.base)
        text_format(key, size, "%s", row->by_streams.base->id);
}

static struct bar bar_of(const struct row *row, bool by_mode)
{
    const int mode = colour_of_mode(row->mode);
    const int streams = row->streams;
    struct bar bar = {.value = row->value, .colour = mode < 0 ? 0 : mode};
    if (by_mode)
        bar.name = describe_mode(row);
    else
        TEXT_SET(bar.name.text, "%d stream%s", streams, text_plural(streams));
    return bar;
}

static void draw_bar_chart(FILE *out, struct family family, bool by_mode)
{
    const struct row *base =
        by_mode ? family.rows[0]->by_mode.base : family.rows[0]->by_streams.base;
    struct bar bars[BARS_MAX] = {bar_of(base, by_mode)};
    int count = 1;
    for (; count <= family.count && count < BARS_MAX; count++) {
        const struct row *row = family.rows[count - 1];
        bars[count] = bar_of(row, by_mode);
        bars[count].remark =
            describe_difference(row_difference(row, by_mode ? row->by_mode : row->by_streams));
    }
    char title[512];
    TEXT_SET(title, "%s, %s", base->label,
             by_mode ? describe_ranks(base).text : describe_setting(base).text);
    draw_bars(out, title, base->unit, bars, count);
}

/* A chart for each baseline, with a bar for it and for each result that is set against it. */
static void draw_differences(const struct view *view, bool by_mode, struct section section,
                             FILE *out)
{
    struct families baselines =
        families_make(view, by_mode ? key_of_mode_baseline : key_of_stream_baseline);
    if (baselines.count)
        section_start(out, section);
    for (int i = 0; i < baselines.count && i < CHARTS_MAX; i++)
        draw_bar_chart(out, baselines.items[i], by_mode);
    section_end(out, baselines.count);
    families_free(&baselines);
}

static void draw_sizes(const struct view *view, FILE *out)
{
    struct dots dots = {0};
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        if (row->status != ROW_OK || !(row->size > 0) || json_member(row->json, "round"))
            continue;
        char chart[256];
        write_workload_key(row, chart, sizeof chart);
        const struct description series = describe_setting(row);
        struct dot dot = dot_of(row, chart, series.text, row->size);
        dot.at = format_bytes((uint64_t)row->size);
        dots_add(&dots, dot);
    }
    draw_lines(out,
               (struct section){
                   .title = "How does the rate depend on the size?",
                   .explanation = "Bandwidth against the bytes in a buffer; for matmul, arithmetic "
                                  "against the bytes in the product.",
                   .x_title = "size",
                   .lines_only = true},
               &dots);
}

/* The date or the time of day from "2025-01-31T12:00:00Z". */
static struct short_text part_of_time(const char *when, bool time_of_day)
{
    struct short_text out;
    if (time_of_day)
        TEXT_SET(out.text, "%.8s", when + strnlen(when, DATE_LENGTH + 1));
    else
        TEXT_SET(out.text, "%.*s", DATE_LENGTH, when);
    return out;
}

static void draw_trends(const struct runs *runs, FILE *out)
{
    struct matches matches = matches_make(runs, NULL);
    struct description *hardware = allocate((size_t)runs->count, sizeof *hardware);
    struct dots dots = {0};
    for (int i = 0; i < runs->count; i++)
        hardware[i] = describe_hardware(&runs->items[i].view);
    const bool one_day =
        strncmp(runs->items[0].view.when, runs_newest(runs)->view.when, DATE_LENGTH) == 0;
    for (const struct match *m = matches.items; m < matches.items + matches.count; m++) {
        const struct description title = describe_result(m->items[m->count - 1].row);
        for (const struct match_item *item = m->items; item < m->items + m->count; item++) {
            if (item->row->status != ROW_OK)
                continue;
            struct dot dot = dot_of(item->row, title.text, hardware[item->run].text, item->run + 1);
            dot.at = part_of_time(runs->items[item->run].view.when, one_day);
            dots_add(&dots, dot);
        }
    }
    draw_lines(
        out,
        (struct section){.title = "How has it changed?",
                         .explanation =
                             "Each result over the reports, oldest first. To tell a change from "
                             "noise, use gpubench compare.",
                         .x_title = "report (UTC)",
                         .x_is_time = true},
        &dots);
    free(hardware);
    matches_free(&matches);
}

static void list_runs(const struct runs *runs, FILE *out)
{
    static const struct column columns[] = {
        {.key = "when", .title = "when", .kind = COLUMN_TEXT},
        {.key = "hardware", .title = "hardware", .kind = COLUMN_TEXT},
        {.key = "labels", .title = "labels", .kind = COLUMN_TEXT},
        {0},
    };
    struct sheet list = {
        .kind = "reports", .group_key = "", .name_key = "path", .columns = columns};
    for (const struct run *run = runs_newest(runs); run >= runs->items; run--) {
        struct sheet own = verdict_sheet(run);
        struct sheet_case *row = sheet_add(&list, (struct case_facts){.outcome = own.outcome,
                                                                      .name = run->path,
                                                                      .message = own.headline});
        case_set_text(row, 0, run->view.when);
        case_set_text(row, 1, describe_hardware(&run->view).text);
        char *labels = labels_describe(own.labels);
        case_set_text(row, 2, labels);
        free(labels);
        sheet_free(&own);
    }
    fputs("<h2>Reports</h2>\n", out);
    html_cases(&list, out);
    sheet_free(&list);
}

static void draw_charts(const struct view *view, FILE *out)
{
    draw_scaling(view, out);
    draw_differences(
        view, true,
        (struct section){.title = "How do the modes compare?",
                         .explanation =
                             "multi: a process for each rank. single: one process with a "
                             "thread for each. mps: as multi, under MPS."},
        out);
    draw_differences(view, false,
                     (struct section){.title = "What do more streams give?",
                                      .explanation = "Against the fewest streams."},
                     out);
    draw_rank_heat(view, out);
    draw_pair_heat(view, out);
    draw_sizes(view, out);
}

static void put_header(const struct runs *runs, struct sheet *verdict, FILE *out)
{
    if (runs->count > 1)
        sheet_note(verdict, "This is %s, the newest of %d reports. The trends cover them all.",
                   runs_newest(runs)->path, runs->count);
    html_verdict(verdict, out);
}

void render_page(const struct runs *runs, FILE *out)
{
    const struct run *newest = runs_newest(runs);
    struct sheet results = results_sheet(newest, 1);
    html_start(out, "report");
    const cJSON *acceptance = json_member(newest->report, "acceptance");
    if (cJSON_IsObject(acceptance) && runs->count == 1) {
        fleet_page_body(acceptance, FORMAT_HTML, out);
    } else if (run_has_verdict(newest)) {
        struct sheet verdict = verdict_sheet(newest);
        put_header(runs, &verdict, out);
        html_cases(&verdict, out);
        sheet_free(&verdict);
    } else {
        put_header(runs, &results, out);
        if (!newest->view.imported) /* its maps show failed pairs better, and the table has them */
            html_failures(&results, out);
    }
    draw_losses(runs, out);
    training_page(&newest->view, FORMAT_HTML, out);
    draw_charts(&newest->view, out);
    if (runs->count > 1) {
        draw_trends(runs, out);
        list_runs(runs, out);
    }
    fputs("<h2>Results</h2>\n", out);
    html_cases(&results, out);
    html_end(out);
    sheet_free(&results);
}
