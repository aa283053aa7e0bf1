/* gpubench import: other tools' results, to a report. */
#include "rank/commands/import/import.h"

#include <stdlib.h>
#include <string.h>

#include "pure/import/dates.h"
#include "pure/report/describe.h"
#include "pure/report/format.h"
#include "pure/report/labels.h"
#include "pure/report/saved.h"
#include "pure/report/view.h"
#include "rank/commands/import/inputs.h"
#include "rank/launch/offline.h"
#include "shared/base/deliver.h"
#include "shared/base/json_syntax.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

static char **command_line;

static enum status read_when(const char *typed, time_t *when)
{
    const char *rest = "";
    *when = date_at(typed, &rest);
    if (*typed && (!*when || *rest))
        return FAIL(STATUS_USAGE,
                    "--when: '%s' is not a date such as 2026-03-01 or 2026-03-01T02:00:00+01:00",
                    typed);
    return STATUS_OK;
}

/* Every file is named. The report has all the lines, so a screenful of those will do. */
static void print_unused(const cJSON *unused, bool has_report)
{
    enum { LINES_SHOWN = 20 };
    const cJSON *entry = NULL;
    const char *last_path = "";
    int lines = 0, left_out = 0;
    cJSON_ArrayForEach (entry, unused) {
        const char *path = json_text(entry, "path");
        const int line = json_int(entry, "line");
        if (has_report && line && lines++ >= LINES_SHOWN && strcmp(path, last_path) == 0)
            left_out++;
        else if (line)
            log_message("%s:%d: not used: %s", path, line, json_text(entry, "why"));
        else
            log_message("%s: not used: %s", path, json_text(entry, "why"));
        last_path = path;
    }
    if (left_out)
        log_message(
            "%d more line%s of those files not used; the report has each under \"imported\"",
            left_out, text_plural(left_out));
}

static int count_hosts(const struct view *view)
{
    int hosts = 0;
    for (int i = 0; i < view->rank_count; i++)
        hosts += view->ranks[i].node == view->ranks[i].number;
    return hosts;
}

static void print_summary(const cJSON *report, const char *output, FILE *out)
{
    struct view view = view_make(report);
    const int measured = view_count(&view, ROW_OK), skipped = view_count(&view, ROW_SKIPPED);
    const int hosts = count_hosts(&view);
    print_wrapped(out, "", "%s", describe_origin(&view).text);
    if (view.rows->collective && hosts)
        print_wrapped(out, "", "%d node%s: %s.", hosts, text_plural(hosts),
                      describe_hardware(&view).text);
    print_wrapped(out, "", "%d result%s %s, %d skipped, %d failed.", measured,
                  text_plural(measured), describe_measured(&view), skipped,
                  view.row_count - measured - skipped);
    if (!output_names_stdout(output))
        print_wrapped(out, "", "Report: %s", output);
    view_free(&view);
}

/* A report that the other commands would refuse is not written. */
static enum status save(const cJSON *report, const char *path)
{
    struct delivery delivery;
    char *text = allocated(cJSON_Print(report));
    enum status status = STATUS_USAGE;
    if (strlen(text) < REPORT_LIMIT_BYTES && json_check_syntax("the report", text) == STATUS_OK)
        status = delivery_start(&delivery, path);
    else
        failure_set("the report would be beyond the limit of %s or of %d million values; import "
                    "fewer logs at once",
                    format_bytes(REPORT_LIMIT_BYTES).text, JSON_VALUES_MAX / 1000000);
    if (status == STATUS_OK) {
        fprintf(delivery.out, "%s\n", text);
        status = delivery_finish(&delivery);
    }
    cJSON_free(text);
    return status;
}

static enum status write_report(const struct arguments *arguments, cJSON *report)
{
    const char *path = arguments->options.output;
    cJSON *run = json_member(report, "run"), *command = cJSON_AddArrayToObject(run, "command");
    for (char **word = command_line; *word; word++)
        json_add_text(command, NULL, *word);
    cJSON_AddItemToObject(run, "options", arguments_echo(arguments));
    labels_write(&arguments->options.labels, run);
    if (cJSON_GetArraySize(json_member(report, "ranks")) > LANES_MAX)
        return FAIL(STATUS_USAGE,
                    "the logs name more than the limit of %d GPUs; import fewer at once",
                    LANES_MAX);
    TRY(report_check("the imported report", report));

    TRY(save(report, path));
    print_summary(report, path, output_names_stdout(path) ? stderr : stdout);
    return STATUS_OK;
}

static enum status import_files(const struct arguments *arguments, int count)
{
    const struct options *options = &arguments->options;
    if (count == 0 || !*options->output)
        return FAIL(STATUS_USAGE, "import needs files or folders, and a file for the report: "
                                  "gpubench import logs/ -o report.json");
    time_t when = 0;
    struct import *import = NULL;
    TRY(read_when(options->import.when, &when));
    TRY(import_start(options->import.workload, &import));
    const char *output = output_names_stdout(options->output) ? "/dev/stdout" : options->output;
    enum status status = inputs_read(arguments->rest, count, output, import);
    if (status == STATUS_OK) {
        cJSON *report = import_finish(import, when);
        print_unused(import_unused(import), report);
        if (report)
            status = write_report(arguments, report);
        else if (import_unused(import)->child)
            status = FAIL(STATUS_USAGE, "no result could be read, so no report was written");
        else
            status = FAIL(STATUS_USAGE, "there is no file to read in %s", arguments->rest[0]);
        cJSON_Delete(report);
    }
    import_free(import);
    return status;
}

enum status import_main(const struct invocation *invocation)
{
    command_line = invocation->argv;
    return with_files(invocation, import_files);
}
