/* gpubench report: saved reports, for people and for other programs. */

#include <stdlib.h>
#include <string.h>

#include "pure/render/acceptance.h"
#include "pure/render/html_report.h"
#include "pure/render/regression.h"
#include "pure/render/sheet_formats.h"
#include "pure/render/terminal.h"
#include "rank/commands/report/report.h"
#include "rank/launch/offline.h"
#include "shared/base/deliver.h"
#include "shared/base/log.h"

/* What the run itself printed. */
static void print_tables(const struct runs *runs)
{
    for (const struct run *run = runs->items; run < runs->items + runs->count; run++) {
        print_wrapped(stdout, "", "%s%s\nbackend %s, %s", run > runs->items ? "\n" : "", run->path,
                      json_text(run->report, "backend"), json_text(run->report, "status"));
        print_ranks(json_member(run->report, "ranks"), false);
        print_results(run->report);
        if (json_member(run->report, "regression")) {
            putchar('\n');
            compare_print(json_member(run->report, "regression"), stdout);
        }
        if (cJSON_IsObject(json_member(run->report, "acceptance")))
            acceptance_render(json_member(run->report, "acceptance"), FORMAT_TEXT, stdout);
    }
}

static void render_verdicts(const struct runs *runs, enum format format, FILE *out)
{
    struct sheet *sheets = allocate((size_t)runs->count, sizeof *sheets);
    for (int i = 0; i < runs->count; i++) {
        const struct run *run = runs_newest(runs) - i;
        sheets[i] = verdict_sheet(run);
        sheets[i].source = runs->count > 1 ? run->path : NULL;
        if (format == FORMAT_MARKDOWN) {
            fputs(i ? "\n" : "", out);
            render_markdown(&sheets[i], out);
        }
    }
    if (format == FORMAT_JUNIT)
        render_junit(sheets, runs->count, out);
    for (int i = 0; i < runs->count; i++)
        sheet_free(&sheets[i]);
    free(sheets);
}

static void render_figures(const struct runs *runs, enum format format, FILE *out)
{
    struct sheet results = results_sheet(runs->items, runs->count);
    sheet_render(&results, format, out);
    if (format == FORMAT_PROMETHEUS) {
        struct sheet ranks = ranks_sheet(runs->items, runs->count);
        struct sheet verdict = verdict_sheet(runs_newest(runs));
        render_prometheus_figures(&ranks, out);
        if (strcmp(verdict.kind, results.kind) != 0)
            render_prometheus(&verdict, out);
        sheet_free(&ranks);
        sheet_free(&verdict);
    }
    sheet_free(&results);
}

static enum status write_runs(const struct runs *runs, enum format format, const char *path)
{
    struct delivery delivery;
    if (format == FORMAT_TEXT) {
        print_tables(runs);
        return STATUS_OK;
    }
    TRY(delivery_start(&delivery, path));
    if (format == FORMAT_HTML)
        render_page(runs, delivery.out);
    else if (format == FORMAT_MARKDOWN || format == FORMAT_JUNIT)
        render_verdicts(runs, format, delivery.out);
    else
        render_figures(runs, format, delivery.out);
    return delivery_finish(&delivery);
}

static enum status report_files(const struct arguments *arguments, int count)
{
    const enum format format = chosen_format(arguments);
    const char *output = arguments->options.output;
    if (count == 0)
        return FAIL(STATUS_USAGE, "report needs a saved report: gpubench report FILE -o page.html");
    if (format == FORMAT_JSON || (format == FORMAT_TEXT && *output && !output_names_stdout(output)))
        return FAIL(STATUS_USAGE, "add --format html, markdown, csv, junit or prometheus; text "
                                  "goes only to standard output, and a report is JSON already");
    struct runs runs = {.detailed = format == FORMAT_TEXT || format == FORMAT_PROMETHEUS};
    enum status status = runs_load(arguments->rest, count, NULL, &runs);
    if (status == STATUS_OK)
        status = write_runs(&runs, format, output);
    runs_free(&runs);
    return status;
}

enum status report_main(const struct invocation *invocation)
{
    return with_files(invocation, report_files);
}
