#include "rank/commands/report/history_files.h"

#include <stdio_ext.h>
#include <stdlib.h>

#include "pure/judge/accept/history_read.h"
#include "pure/render/history.h"
#include "pure/render/report_sheets.h"
#include "pure/render/run_metrics.h"
#include "pure/render/sheet_formats.h"
#include "pure/render/sheet_prometheus.h"
#include "shared/base/deliver.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { MESSAGES_MAX = 20 };

static bool any_has_labels(const struct report_files *files)
{
    for (int i = files->count - 1; i >= 0; i--)
        if (report_file_mentions(&files->items[i], (const char *const[]){"\"labels\"", NULL}))
            return true;
    return false;
}

/* CSV and JUnit have what they have for any folder, but one report is loaded at a time. CSV has
 * the oldest first, and JUnit the newest. */
static void write_rows(const struct report_files *files, enum format format, FILE *out,
                       struct words *unread)
{
    const bool is_csv = format == FORMAT_CSV, labelled = is_csv && any_has_labels(files);
    if (!is_csv)
        junit_start(out);
    for (int i = 0, written = 0; i < files->count; i++) {
        const int place = is_csv ? i : files->count - 1 - i;
        struct lone_run lone;
        if (lone_run_load(files->items[place].path, place == files->count - 1, &lone) !=
            STATUS_OK) {
            words_add(unread, failure_text());
            continue;
        }
        struct sheet sheet = is_csv ? result_rows(&lone.run) : verdict_sheet(&lone.run);
        sheet.source = lone.run.path;
        if (is_csv && !written++)
            csv_heading(&sheet, labelled, out);
        if (is_csv)
            csv_rows(&sheet, labelled, out);
        else
            junit_suite(&sheet, out);
        sheet_free(&sheet);
        lone_run_free(&lone);
    }
    if (!is_csv)
        junit_end(out);
}

/* If the night is one report, writes its metrics. If each node has its own file, no one of them
 * speaks for the night, so this writes only whether the night passed. */
static void write_newest_results(const struct history *history, FILE *out)
{
    const struct night *night = &history->nights[history->night_count - 1];
    struct lone_run lone;
    if (night->files == 1 && lone_run_load(night->path, true, &lone) == STATUS_OK) {
        render_run_metrics(&(struct runs){.count = 1, .items = &lone.run}, out);
        lone_run_free(&lone);
        return;
    }
    static const char *const names[] = {"gpubench_result_passed", "gpubench_accept_passed"};
    for (int i = 0; i < COUNT_OF(names); i++)
        metric_put(&(struct metric){.name = names[i], .help = PASSED_HELP}, NULL,
                   night_verdict(night) == VERDICT_PASS, out);
}

static void add_results(void *context, const struct report_file *file, cJSON *report)
{
    struct run run = {.path = file->path, .report = report, .view = view_make(report)};
    run_metrics_add(context, &run);
    view_free(&run.view);
}

/* Writes the results of every report, as for any folder, while it reads the history. */
static struct history write_all_results(const struct report_files *files, struct terms terms,
                                        FILE *out)
{
    struct run_metrics metrics = run_metrics_start(files->count > 1, out);
    const struct history history =
        history_read(files, terms, &(struct report_visitor){add_results, &metrics});
    run_metrics_finish(&metrics);
    return history;
}

static struct history write_digest(const struct report_files *files, struct history_request request,
                                   FILE *out)
{
    const enum format format = request.format;
    const bool has_all_results =
        format == FORMAT_PROMETHEUS && !request.newest && files->count <= RUNS_MAX;
    const struct history history = has_all_results ? write_all_results(files, request.terms, out)
                                                   : history_read(files, request.terms, NULL);
    if (!history.night_count)
        return history;
    if (format == FORMAT_HTML) {
        history_render_page(&history, out);
    } else if (format == FORMAT_MARKDOWN) {
        history_render_markdown(&history, out);
    } else if (format == FORMAT_PROMETHEUS) {
        if (!has_all_results)
            write_newest_results(&history, out);
        history_render_metrics(&history, out);
    } else {
        history_print_text(&history, out);
    }
    return history;
}

static enum status refuse_unread(const struct words *unread)
{
    if (unread->count == 1)
        return FAIL(STATUS_USAGE, "%s\nThat file is left out, and all the others are shown.",
                    unread->items[0]);
    for (int i = 0; i < unread->count && i < MESSAGES_MAX; i++)
        log_message("%s", unread->items[i]);
    return FAIL(STATUS_USAGE, "%d files are left out, and all the others are shown", unread->count);
}

enum status write_history(const struct report_files *files, struct history_request request)
{
    const bool has_rows = request.format == FORMAT_CSV || request.format == FORMAT_JUNIT;
    struct history history = {0};
    struct delivery delivery;
    TRY(delivery_start(&delivery, request.output));
    __fsetlocking(delivery.out, FSETLOCKING_BYCALLER); /* much is written a byte at a time */
    if (has_rows)
        write_rows(files, request.format, delivery.out, &history.unread);
    else
        history = write_digest(files, request, delivery.out);
    enum status status;
    if (has_rows || history.night_count) {
        status = delivery_finish(&delivery);
    } else {
        delivery_cancel(&delivery);
        status = FAIL(STATUS_USAGE, "the reports changed while they were being read");
    }
    if (status == STATUS_OK && history.unread.count)
        status = refuse_unread(&history.unread);
    history_close(&history);
    return status;
}
