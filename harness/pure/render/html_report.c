/* The HTML report: the verdict, a section for each question, and the table. */
#include "pure/render/html_report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/chart.h"
#include "pure/render/heat.h"
#include "pure/render/sheet_formats.h"
#include "pure/report/describe.h"
#include "pure/report/differences.h"
#include "pure/report/gpus.h"
#include "pure/report/match.h"
#include "pure/report/view.h"
#include "shared/base/text.h"

enum { BARS_MAX = 16 };

struct page {
    const cJSON *report;
    struct view view;
    FILE *out;
};

/* GPUs, or on the CPU, cores. */
static double devices_of(const cJSON *result)
{
    return fmax(1, json_int(result, json_int(result, "gpus") ? "gpus" : "cores"));
}

static struct dot dot_of(const cJSON *result, char *chart, char *series, double x)
{
    return (struct dot){chart, series, json_text(result, "unit"), x, json_number(result, "value")};
}

static void draw_scaling(const struct page *page)
{
    struct dots dots = {0};
    for (const struct row *row = page->view.rows; row < page->view.rows + page->view.row_count;
         row++) {
        if (!row->by_scale.base || row->ranks < 1 || row->by_scale.base->ranks < 1)
            continue;
        const cJSON *result = row->json, *base = row->by_scale.base->json;
        const int streams = json_int(base, "streams");
        const bool collective = !isnan(row->by_scale.bandwidth_kept);
        const bool shares = row_shares_one_gpu(row);
        char chart[512];
        TEXT_SET(chart, "%s%s", result_label(base), describe_extras(base).text);
        if (streams > 1)
            TEXT_ADD(chart, ", %d streams", streams);
        if (!json_is(base, "mode", "multi"))
            TEXT_ADD(chart, ", %s", json_text(base, "mode"));
        if (shares)
            TEXT_ADD(chart, ", sharing one GPU");

        /* Sharing has a chart of its own, which needs the baseline too. */
        const cJSON *points[] = {result, base};
        for (int i = 0; i < (shares ? 2 : 1); i++) {
            struct short_text mode = describe_mode(points[i]);
            struct dot dot = dot_of(points[i], chart, mode.text, json_int(points[i], "ranks"));
            TEXT_SET(dot.at.text, "%.0f", dot.x);
            dots_add(&dots, dot);
            dot.series = SERIES_IDEAL;
            dot.y = json_number(base, "value") *
                    (collective ? 1 : devices_of(points[i]) / devices_of(base));
            dots_add(&dots, dot);
        }
    }
    draw_lines(page->out,
               (struct section){"How does it scale?",
                                "The rate of all ranks together. The ideal grows with the GPUs or "
                                "cores in use; a collective's is to keep its bus bandwidth.",
                                "ranks"},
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
        bar.name = describe_mode(row->json);
    else
        TEXT_SET(bar.name.text, "%d stream%s", streams, text_plural(streams));
    return bar;
}

static void draw_baseline(FILE *out, struct family family, bool by_mode)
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
             (by_mode ? describe_ranks : describe_setting)(base->json).text);
    draw_bars(out, title, base->unit, bars, count);
}

/* A chart for each baseline, with a bar for it and for each result that is set against it. */
static void draw_differences(const struct page *page, bool by_mode, struct section section)
{
    struct families baselines =
        families_make(&page->view, by_mode ? key_of_mode_baseline : key_of_stream_baseline);
    if (baselines.count)
        section_start(page->out, section);
    for (int i = 0; i < baselines.count && i < CHARTS_MAX; i++)
        draw_baseline(page->out, baselines.items[i], by_mode);
    section_end(page->out, baselines.count);
    families_free(&baselines);
}

static void draw_sizes(const struct page *page)
{
    struct dots dots = {0};
    const cJSON *result = NULL;
    cJSON_ArrayForEach (result, json_member(page->report, "results")) {
        const double bytes = json_number(result, "size");
        if (!json_is(result, "status", "ok") || !(bytes > 0) || json_member(result, "round"))
            continue;
        char chart[256];
        struct description series = describe_setting(result);
        TEXT_SET(chart, "%s %s %s", json_text(result, "workload"), json_text(result, "variant"),
                 json_text(result, "dtype"));
        struct dot dot = dot_of(result, chart, series.text, bytes);
        dot.at = format_bytes((uint64_t)bytes);
        dots_add(&dots, dot);
    }
    draw_lines(page->out,
               (struct section){"How does the rate depend on the size?",
                                "Bandwidth against the bytes in a buffer; for matmul, arithmetic "
                                "against the bytes in the product.",
                                "size", .lines_only = true},
               &dots);
}

static void draw_trends(const struct runs *runs, FILE *out)
{
    struct matches matches = matches_make(runs, NULL);
    struct description *hardware = allocate((size_t)runs->count, sizeof *hardware);
    struct dots dots = {0};
    for (int i = 0; i < runs->count; i++)
        hardware[i] = describe_hardware(runs->items[i].report);
    const bool one_day = strncmp(report_when(runs->items[0].report),
                                 report_when(runs_newest(runs)->report), 10) == 0;
    for (const struct match *m = matches.items; m < matches.items + matches.count; m++) {
        struct description title = describe_result(m->sightings[m->count - 1].result);
        for (const struct sighting *s = m->sightings; s < m->sightings + m->count; s++) {
            if (!json_is(s->result, "status", "ok"))
                continue;
            const char *when = report_when(runs->items[s->run].report);
            struct dot dot = dot_of(s->result, title.text, hardware[s->run].text, s->run + 1);
            TEXT_SET(dot.at.text, "%.*s", one_day ? 8 : 10,
                     when + (one_day ? strnlen(when, 11) : 0));
            dots_add(&dots, dot);
        }
    }
    draw_lines(out,
               (struct section){"How has it changed?",
                                "Each result over the reports, oldest first. To tell a change from "
                                "noise, use gpubench compare.",
                                "report (UTC)", .x_is_time = true},
               &dots);
    free(hardware);
    matches_free(&matches);
}

static void list_runs(const struct runs *runs, FILE *out)
{
    static const struct column columns[] = {
        {"when", "when", COLUMN_TEXT}, {"hardware", "hardware", COLUMN_TEXT}, {0}};
    struct sheet list = {"reports", "", "path", columns};
    for (const struct run *run = runs_newest(runs); run >= runs->items; run--) {
        struct sheet own = verdict_sheet(run);
        struct sheet_case *row = sheet_add(
            &list, (struct case_facts){own.outcome, .name = run->path, .message = own.headline});
        case_set_text(row, 0, report_when(run->report));
        case_set_text(row, 1, describe_hardware(run->report).text);
        sheet_free(&own);
    }
    fputs("<h2>Reports</h2>\n", out);
    html_cases(&list, out);
    sheet_free(&list);
}

void render_page(const struct runs *runs, FILE *out)
{
    const struct run *newest = runs_newest(runs);
    struct page page = {newest->report, view_make(newest->report), out};
    struct sheet verdict = verdict_sheet(newest), results = results_sheet(newest, 1);
    if (runs->count > 1)
        sheet_note(&verdict, "This is %s, the newest of %d reports. The trends cover them all.",
                   newest->path, runs->count);
    html_start(out, "report");
    html_verdict(&verdict, out);
    if (strcmp(verdict.kind, results.kind) != 0)
        html_cases(&verdict, out);
    else
        html_failures(&results, out);
    draw_scaling(&page);
    draw_differences(&page, true,
                     (struct section){"How do the modes compare?",
                                      "multi: a process for each rank. single: one process with a "
                                      "thread for each. mps: as multi, under MPS."});
    draw_differences(&page, false,
                     (struct section){"What do more streams give?", "Against the fewest streams."});
    draw_rank_heat(page.report, out);
    draw_pair_heat(page.report, out);
    draw_sizes(&page);
    if (runs->count > 1) {
        draw_trends(runs, out);
        list_runs(runs, out);
    }
    fputs("<h2>Results</h2>\n", out);
    html_cases(&results, out);
    html_end(out);
    sheet_free(&verdict);
    sheet_free(&results);
    view_free(&page.view);
}
