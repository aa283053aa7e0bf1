/* The HTML report: the verdict, a section for each question, and the table. */
#include "render/page.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/index.h"
#include "base/text.h"
#include "compare/match.h"
#include "render/chart.h"
#include "render/formats.h"
#include "render/heat.h"
#include "report/describe.h"

enum { BARS_MAX = 16 };

struct page {
    const cJSON *report;
    struct json_index results;
    FILE *out;
};

/* The measured result that a comparison's member names, or NULL. */
static const cJSON *result_named(const struct page *page, const cJSON *entry, const char *key)
{
    const cJSON *result = json_index_find(&page->results, json_text(entry, key));
    return json_is(result, "status", "ok") && json_int(result, "ranks") > 0 ? result : NULL;
}

static struct short_text mode_of(const cJSON *result)
{
    struct short_text out;
    const int percentage = json_int(json_member(result, "mps"), "thread_percentage");
    TEXT_SET(out.text, percentage ? "%.10s %d%%" : "%.10s", json_text(result, "mode"), percentage);
    return out;
}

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
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, json_member(page->report, "scaling")) {
        const cJSON *result = result_named(page, entry, "id");
        const cJSON *base = result_named(page, entry, "baseline");
        if (!result || !base)
            continue;
        const int ranks = json_int(result, "ranks"), streams = json_int(base, "streams");
        const bool collective = !isnan(json_number(entry, "bandwidth_kept"));
        const bool shares = !collective && ranks > 1 && json_int(result, "gpus") == 1;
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
            struct short_text mode = mode_of(points[i]);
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

static struct bar bar_of(const cJSON *result, const cJSON *entry, bool by_mode,
                         struct short_text *remark)
{
    const int mode = colour_of_mode(json_text(result, "mode")),
              streams = json_int(result, "streams");
    struct bar bar = {"", remark->text, json_number(result, "value"), mode < 0 ? 0 : mode};
    if (by_mode)
        TEXT_SET(bar.name, "%s", mode_of(result).text);
    else
        TEXT_SET(bar.name, "%d stream%s", streams, text_plural(streams));
    if (!entry || json_is(entry, "verdict", "same"))
        TEXT_SET(remark->text, "%s", entry ? "no difference" : "");
    else
        TEXT_SET(remark->text, "%.2fx %s", json_number(entry, "ratio"),
                 json_is(entry, "verdict", "unresolved") ? "?" : json_text(entry, "verdict"));
    return bar;
}

/* A chart for each baseline in the list, with a bar for it and for each result set against it. */
static void draw_verdicts(const struct page *page, const char *key, struct section section)
{
    const bool by_mode = strcmp(key, "modes") == 0;
    struct json_index index = json_index_make(json_member(page->report, key), "baseline");
    int charts = 0;
    for (int first = 0, end = 0; first < index.count; first = end) {
        const cJSON *base = result_named(page, index.entries[first].item, "baseline");
        struct bar bars[BARS_MAX];
        struct short_text remarks[BARS_MAX];
        int count = 1;
        for (; end < index.count && strcmp(index.entries[end].text, index.entries[first].text) == 0;
             end++) {
            const cJSON *entry = index.entries[end].item, *result = result_named(page, entry, "id");
            if (result && count < BARS_MAX) {
                bars[count] = bar_of(result, entry, by_mode, &remarks[count]);
                count++;
            }
        }
        if (!base || count == 1 || ++charts > CHARTS_MAX)
            continue;
        if (charts == 1)
            section_start(page->out, section);
        char title[512];
        TEXT_SET(title, "%s, %s", result_label(base),
                 by_mode ? describe_ranks(base).text : describe_setting(base).text);
        bars[0] = bar_of(base, NULL, by_mode, &remarks[0]);
        draw_bars(page->out, title, json_text(base, "unit"), bars, count);
    }
    section_end(page->out, charts);
    json_index_free(&index);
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
    struct page page = {newest->report,
                        json_index_make(json_member(newest->report, "results"), "id"), out};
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
    draw_verdicts(
        &page, "modes",
        (struct section){"How do the modes compare?",
                         "multi: a process for each rank. single: one process with a "
                         "thread for each. mps: as multi, under MPS. ? marks a ratio that "
                         "noise leaves open."});
    draw_verdicts(&page, "streams",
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
    json_index_free(&page.results);
}
