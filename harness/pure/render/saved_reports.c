#include "pure/render/saved_reports.h"

#include <stdlib.h>

#include "pure/render/acceptance.h"
#include "pure/render/html_report.h"
#include "pure/render/loss_columns.h"
#include "pure/render/node_metrics.h"
#include "pure/render/regression.h"
#include "pure/render/report_sheets.h"
#include "pure/render/report_tables.h"
#include "pure/render/run_metrics.h"
#include "pure/render/sheet_formats.h"
#include "pure/render/terminal.h"
#include "pure/render/training_page.h"
#include "pure/report/labels.h"
#include "shared/base/log.h"

void print_reports(const struct runs *runs)
{
    for (const struct run *run = runs->items; run < runs->items + runs->count; run++) {
        const cJSON *regression = json_member(run->report, "regression");
        const cJSON *acceptance = json_member(run->report, "acceptance");
        print_wrapped(stdout, "", "%s%s\nbackend %s, %s", run > runs->items ? "\n" : "", run->path,
                      json_text(run->report, "backend"), json_text(run->report, "status"));
        char *labels = labels_describe(labels_of_report(run->report));
        if (*labels)
            print_labels(stdout, "Labels: ", labels);
        free(labels);
        print_ranks(json_member(run->report, "ranks"), false);
        print_view(&run->view);
        if (regression) {
            putchar('\n');
            compare_print(regression, stdout);
        }
        if (cJSON_IsObject(acceptance))
            acceptance_render(acceptance, FORMAT_TEXT, stdout);
    }
}

/* Markdown or JUnit, with the newest run first. */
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
            training_page(&run->view, format, out);
        }
    }
    if (format == FORMAT_JUNIT)
        render_junit(sheets, runs->count, out);
    for (int i = 0; i < runs->count; i++)
        sheet_free(&sheets[i]);
    free(sheets);
}

static void render_results(const struct runs *runs, enum format format, FILE *out)
{
    struct sheet results = results_sheet(runs->items, runs->count);
    add_loss_columns(&results, runs);
    sheet_render(&results, format, out);
    sheet_free(&results);
}

static void render_metrics(const struct runs *runs, FILE *out)
{
    render_run_metrics(runs, out);
    render_node_metrics(json_member(runs_newest(runs)->report, "acceptance"), out);
}

void render_reports(const struct runs *runs, enum format format, FILE *out)
{
    if (format == FORMAT_HTML)
        render_page(runs, out);
    else if (format == FORMAT_MARKDOWN || format == FORMAT_JUNIT)
        render_verdicts(runs, format, out);
    else if (format == FORMAT_PROMETHEUS)
        render_metrics(runs, out);
    else
        render_results(runs, format, out);
}
