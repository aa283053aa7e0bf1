/* gpubench report: saved reports, for people and for other programs. */
#include "rank/commands/report/report.h"

#include "pure/render/saved_reports.h"
#include "rank/launch/offline.h"
#include "shared/base/deliver.h"

static enum status write_runs(const struct runs *runs, enum format format, const char *path)
{
    if (format == FORMAT_TEXT) {
        print_reports(runs);
        return STATUS_OK;
    }
    struct delivery delivery;
    TRY(delivery_start(&delivery, path));
    render_reports(runs, format, delivery.out);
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
