/* gpubench report: saved reports, for people and for other programs. */
#include "rank/commands/report/report.h"

#include <stdlib.h>

#include "pure/judge/accept/history_read.h"
#include "pure/render/history.h"
#include "pure/render/loss_columns.h"
#include "pure/render/run_metrics.h"
#include "pure/render/saved_reports.h"
#include "pure/report/saved.h"
#include "rank/commands/report/history_files.h"
#include "rank/commands/report/node_sheet.h"
#include "rank/launch/offline.h"
#include "shared/base/deliver.h"

enum { HISTORY_NIGHTS_LEAST = 2 };

/* `night` is NULL, or the same files if they have verdicts on nodes. Each file may know only one
 * node, so the nodes' metrics come from them all. */
static enum status write_runs(const struct runs *runs, const struct report_files *night,
                              enum format format, const char *path)
{
    if (format == FORMAT_TEXT) {
        print_reports(runs);
        return STATUS_OK;
    }
    struct delivery delivery;
    TRY(delivery_start(&delivery, path));
    if (format == FORMAT_PROMETHEUS && night) {
        struct history history = history_read(night, (struct terms){0}, NULL);
        render_run_metrics(runs, delivery.out);
        history_render_node_metrics(&history, delivery.out);
        history_close(&history);
    } else {
        render_reports(runs, format, delivery.out);
    }
    return delivery_finish(&delivery);
}

static enum status report_runs(const struct report_files *files, bool of_nodes, enum format format,
                               const struct options *options)
{
    char **paths = allocate((size_t)files->count, sizeof *paths);
    for (int i = 0; i < files->count; i++)
        paths[files->items[i].place] = files->items[i].path;
    const bool only_newest = options->accept.newest;
    struct runs runs = {.detailed =
                            format == FORMAT_TEXT || (format == FORMAT_PROMETHEUS && !only_newest)};
    enum status status = runs_load(paths, files->count, NULL, &runs);
    if (status == STATUS_OK) {
        const struct runs newest = {.count = 1, .items = &runs.items[runs.count - 1]};
        status = write_runs(only_newest ? &newest : &runs, of_nodes ? files : NULL, format,
                            options->output);
    }
    runs_free(&runs);
    free(paths);
    return status;
}

static enum status check_terms(const struct report_files *files, int nights, enum format format)
{
    if (format == FORMAT_CSV || format == FORMAT_JUNIT)
        return FAIL(STATUS_USAGE,
                    "CSV and JUnit show the reports as they were saved; to judge "
                    "them anew: gpubench accept FILE... --criteria FILE --format csv");
    if (files->has_pipe)
        return FAIL(STATUS_USAGE, "--criteria and --repaired read each report more than once, so "
                                  "none can be a pipe");
    if (nights)
        return STATUS_OK;
    cJSON *report = NULL;
    TRY(report_load(files->items->path, &report));
    cJSON_Delete(report);
    return FAIL(STATUS_USAGE,
                "--criteria and --repaired are for reports of accept or of imported "
                "nccl-tests logs, and there is none; judge these with gpubench accept");
}

static enum status report_listed(const struct report_files *files, const struct options *options,
                                 enum format format)
{
    const struct accept_options *accept = &options->accept;
    const int nights = history_count_nights(files, HISTORY_NIGHTS_LEAST);
    cJSON *criteria = NULL;
    if (*accept->criteria || *accept->repaired)
        TRY(check_terms(files, nights, format));
    else if (nights < (files->count > RUNS_MAX || accept->newest ? 1 : HISTORY_NIGHTS_LEAST))
        return report_runs(files, nights > 0, format, options);
    if (*accept->criteria)
        TRY(criteria_load(accept->criteria, &criteria));
    const struct history_request request = {
        .terms = {.criteria = criteria, .repaired = accept->repaired},
        .format = format,
        .newest = accept->newest,
        .output = options->output};
    const enum status status = write_history(files, request);
    cJSON_Delete(criteria);
    return status;
}

static enum status write_curves(const struct runs *runs, const char *path)
{
    struct delivery delivery;
    bool trained = false;
    for (int i = 0; i < runs->count; i++)
        trained |= json_member(runs->items[i].report, "training") != NULL;
    if (!trained)
        return FAIL(STATUS_USAGE, "--curves needs a report of gpubench train, and there is none");
    TRY(delivery_start(&delivery, path));
    render_loss_rows(runs, delivery.out);
    return delivery_finish(&delivery);
}

static enum status report_curves(const struct arguments *arguments, int count, enum format format)
{
    const struct accept_options *accept = &arguments->options.accept;
    if ((format != FORMAT_CSV && format != FORMAT_TEXT) || *accept->node || *accept->criteria ||
        *accept->repaired)
        return FAIL(STATUS_USAGE, "--curves writes CSV, and takes no option but -o");
    struct runs runs = {0};
    enum status status = runs_load(arguments->rest, count, NULL, &runs);
    if (status == STATUS_OK)
        status = write_curves(&runs, arguments->options.output);
    runs_free(&runs);
    return status;
}

static enum status report_files(const struct arguments *arguments, int count)
{
    const enum format format = chosen_format(arguments);
    const char *output = arguments->options.output;
    if (count == 0)
        return FAIL(STATUS_USAGE, "report needs a saved report: gpubench report FILE -o page.html");
    if (arguments->options.accept.newest &&
        (format != FORMAT_PROMETHEUS || *arguments->options.accept.node))
        return FAIL(STATUS_USAGE, "--newest is only for --format prometheus, without --node");
    if (arguments->options.train.curves)
        return report_curves(arguments, count, format);
    if (*arguments->options.accept.node)
        return node_sheet_files(arguments, count);
    if (format == FORMAT_JSON || (format == FORMAT_TEXT && *output && !output_names_stdout(output)))
        return FAIL(STATUS_USAGE, "add --format html, markdown, csv, junit or prometheus; text "
                                  "goes only to standard output, and a report is JSON already");
    struct report_files files;
    enum status status = report_files_list(arguments->rest, count, &files);
    if (status == STATUS_OK)
        status = report_listed(&files, &arguments->options, format);
    report_files_free(&files);
    return status;
}

enum status report_main(const struct invocation *invocation)
{
    return with_files(invocation, report_files);
}
