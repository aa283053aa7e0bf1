/* Saved reports as sheets. */
#include <math.h>
#include <string.h>
#include <time.h>

#include "pure/render/acceptance.h"
#include "pure/render/conclusions.h"
#include "pure/render/html_report.h"
#include "pure/render/regression.h"
#include "pure/render/sheet_formats.h"
#include "pure/report/describe.h"
#include "shared/base/index.h"
#include "shared/base/text.h"

/* Where a column's key is that of a member of the result, it takes that member's value. */
static const struct column result_columns[] = {
    {"workload", NULL, COLUMN_TEXT},
    {"variant", NULL, COLUMN_TEXT},
    {"dtype", NULL, COLUMN_TEXT},
    {"mode", NULL, COLUMN_TEXT},
    {"transport", NULL, COLUMN_TEXT},
    {"size_bytes", NULL, COLUMN_NUMBER, "The size of a buffer; for matmul, of the product."},
    {"ranks", NULL, COLUMN_NUMBER, "How many ranks took part."},
    {"gpus", NULL, COLUMN_NUMBER, "How many GPUs they used."},
    {"nodes", NULL, COLUMN_NUMBER, "How many nodes they used."},
    {"streams", NULL, COLUMN_NUMBER, "Streams for each rank."},
    {"value", "rate", COLUMN_RATE, "The median rate of all ranks together, or the bus bandwidth."},
    {"spread", "spread", COLUMN_SHARE, "The range of the samples over their median."},
    {"of_peak", "of peak", COLUMN_SHARE, "The rate over the hardware's limit."},
    {"speedup", "speed-up", COLUMN_NUMBER, "The rate over that with the fewest ranks."},
    {"efficiency", "efficiency", COLUMN_SHARE, "The speed-up over the growth in GPUs or cores."},
    {"against_multi", "against multi", COLUMN_NUMBER, "The rate over that of mode multi."},
    {"start_time_seconds", NULL, COLUMN_NUMBER, "When the run began, as Unix time."},
    {0}};

static double *figure_named(struct sheet_case *row, const char *key)
{
    int i = 0;
    while (strcmp(result_columns[i].key, key) != 0)
        i++;
    return &row->figures[i];
}

static double start_time(const cJSON *report)
{
    struct tm parts = {0};
    return strptime(report_when(report), "%Y-%m-%dT%H:%M:%SZ", &parts) ? (double)timegm(&parts)
                                                                       : NAN;
}

static void add_results(struct sheet *sheet, const cJSON *report, const char *group)
{
    struct json_index scaling = json_index_make(json_member(report, "scaling"), "id");
    struct json_index modes = json_index_make(json_member(report, "modes"), "id");
    const double began = start_time(report);
    const cJSON *result = NULL;
    cJSON_ArrayForEach (result, json_member(report, "results")) {
        const char *id = json_text(result, "id"), *status = json_text(result, "status");
        const enum case_outcome outcome = strcmp(status, "ok") == 0        ? OUTCOME_PASS
                                          : strcmp(status, "skipped") == 0 ? OUTCOME_SKIPPED
                                                                           : OUTCOME_FAIL;
        struct sheet_case *row = sheet_add(
            sheet, (struct case_facts){outcome, group, id, describe_result(result).text, status,
                                       json_text(result, "reason"), json_text(result, "unit")});
        for (int i = 0; result_columns[i].key; i++) {
            if (result_columns[i].kind == COLUMN_TEXT)
                case_set_text(row, i, json_text(result, result_columns[i].key));
            else
                row->figures[i] = json_number(result, result_columns[i].key);
        }
        const cJSON *scaled = json_index_find(&scaling, id);
        scaled = json_is(scaled, "baseline", id) ? NULL : scaled;
        if (outcome != OUTCOME_PASS)
            *figure_named(row, "value") = NAN;
        *figure_named(row, "size_bytes") = json_number(result, "size");
        *figure_named(row, "of_peak") = json_number(result, "percent_of_peak") / 100;
        *figure_named(row, "speedup") = json_number(scaled, "speedup");
        *figure_named(row, "efficiency") = json_number(scaled, "efficiency");
        *figure_named(row, "against_multi") = json_number(json_index_find(&modes, id), "ratio");
        *figure_named(row, "start_time_seconds") = began;
    }
    json_index_free(&scaling);
    json_index_free(&modes);
}

static void note_setting(struct sheet *sheet, const cJSON *report)
{
    const cJSON *run = json_member(report, "run"), *ranks = json_member(report, "ranks");
    const cJSON *library = NULL;
    const char *cpu = json_text(json_member(run, "first_host"), "cpu");
    struct json_index hosts = json_index_make(ranks, "host");
    int nodes = 0;
    for (int i = 0; i < hosts.count; i++)
        nodes += i == 0 || strcmp(hosts.entries[i - 1].text, hosts.entries[i].text) != 0;
    char where[160], versions[1024] = "";
    if (nodes == 1)
        TEXT_SET(where, "%s", hosts.entries[0].text);
    else
        TEXT_SET(where, "%d nodes", nodes);
    cJSON_ArrayForEach (library, json_member(run, "software")) {
        const char *version = json_text(library, "version");
        const int number = (int)strcspn(version, "0123456789");
        /* Some versions start with the product's name, and go on to how it was built. */
        if (*version)
            TEXT_ADD(versions, "%s %s%s%.*s", versions[0] ? "," : ";",
                     number ? "" : library->string, number ? "" : " ",
                     number + (int)strcspn(version + number, " "), version);
    }
    const bool on_cpu = json_is(report, "backend", "cpu") && *cpu;
    sheet_note(sheet, "%d rank%s on %s, using %s%s%s%s.", hosts.count, text_plural(hosts.count),
               where, describe_hardware(report).text, on_cpu ? " (" : "", on_cpu ? cpu : "",
               on_cpu ? ")" : "");
    sheet_note(sheet, "Run at %s%s.",
               *report_when(report) ? report_when(report) : "an unknown time", versions);
    json_index_free(&hosts);
}

static void note_findings(struct sheet *sheet, const cJSON *report)
{
    static const char *const lists[][2] = {{"errors", "Error"}, {"warnings", "Warning"}};
    struct view view = view_make(report);
    struct conclusions conclusions = conclusions_draw(&view);
    for (int i = 0; i < conclusions.count; i++)
        sheet_note(sheet, "%s: %s", conclusions.items[i].topic, conclusions.items[i].text);
    conclusions_free(&conclusions);
    view_free(&view);

    const cJSON *item = NULL;
    for (int i = 0; i < COUNT_OF(lists); i++)
        cJSON_ArrayForEach (item, json_member(report, lists[i][0]))
            sheet_note(sheet, "%s: %s", lists[i][1], cJSON_IsString(item) ? item->valuestring : "");
}

static void note_training(struct sheet *sheet, const cJSON *training)
{
    const cJSON *loss = json_member(training, "loss"), *step = json_member(training, "step"),
                *straggler = json_member(training, "straggler");
    if (cJSON_IsArray(loss) && loss->child)
        sheet_note(sheet, "The loss went from %.4f to %.4f in %d steps.", loss->child->valuedouble,
                   loss->child->prev->valuedouble, cJSON_GetArraySize(loss));
    if (!isnan(json_number(training, "eval_loss")))
        sheet_note(sheet, "The evaluation loss is %.4f.", json_number(training, "eval_loss"));
    if (!isnan(json_number(step, "compute_seconds")))
        sheet_note(sheet,
                   "A step is %.3g s of computing, %.3g s of communication and %.3g s of waiting.",
                   json_number(step, "compute_seconds"), json_number(step, "communication_seconds"),
                   json_number(step, "waiting_seconds"));
    if (!isnan(json_number(training, "mfu")))
        sheet_note(sheet, "MFU is %.1f%%.", 100 * json_number(training, "mfu"));
    if (cJSON_IsObject(straggler))
        sheet_note(sheet, "The straggler is rank %d on %s.", json_int(straggler, "rank"),
                   json_text(straggler, "host"));
}

struct sheet results_sheet(const struct run *runs, int count)
{
    struct sheet sheet = {"result", "report", "id", result_columns};
    bool failed = false, incomplete = false;
    int culprits = 0;
    for (int i = 0; i < count; i++) {
        add_results(&sheet, runs[i].report, count > 1 ? runs[i].path : NULL);
        failed |= json_is(runs[i].report, "status", "failed");
        incomplete |= json_is(runs[i].report, "status", "incomplete");
        culprits += cJSON_GetArraySize(json_member(runs[i].report, "culprits"));
    }
    const int right = sheet_count(&sheet, OUTCOME_PASS), wrong = sheet_count(&sheet, OUTCOME_FAIL);
    char slow[64] = "";
    if (culprits)
        TEXT_SET(slow, "%d slow part%s named; ", culprits, text_plural(culprits));
    failed |= wrong > 0;
    const cJSON *training = json_member(runs[count - 1].report, "training");
    const bool ran = right || !isnan(json_number(training, "eval_loss"));
    sheet_conclude(&sheet,
                   failed || incomplete ? OUTCOME_FAIL
                   : ran                ? OUTCOME_PASS
                                        : OUTCOME_SKIPPED,
                   "%s: %s%d result%s measured and validated, %d skipped, %d failed",
                   failed       ? "FAIL"
                   : incomplete ? "INCOMPLETE"
                   : ran        ? "OK"
                                : "NOTHING RAN",
                   slow, right, text_plural(right), sheet.count - right - wrong, wrong);
    note_training(&sheet, training);
    note_findings(&sheet, runs[count - 1].report);
    note_setting(&sheet, runs[count - 1].report);
    return sheet;
}

struct sheet verdict_sheet(const struct run *run)
{
    const cJSON *regression = json_member(run->report, "regression");
    struct sheet sheet = {0};
    if (cJSON_IsObject(regression)) {
        sheet = compare_sheet(regression);
        if (sheet.outcome == OUTCOME_PASS && !json_is(run->report, "status", "ok"))
            sheet_conclude(&sheet, OUTCOME_FAIL, "FAIL: no result is slower, but the run failed");
        note_findings(&sheet, run->report);
    } else if (!accept_sheet(run->report, &sheet)) {
        return results_sheet(run, 1);
    }
    note_setting(&sheet, run->report);
    return sheet;
}

struct sheet ranks_sheet(const struct run *runs, int count)
{
    enum { RANK, HOST, UUID, VALUE };
    static const struct column columns[] = {
        [RANK] = {"rank", NULL, COLUMN_TEXT},
        [HOST] = {"host", NULL, COLUMN_TEXT},
        [UUID] = {"uuid", NULL, COLUMN_TEXT},
        [VALUE] = {"value", NULL, COLUMN_RATE, "One rank's own rate, by its device's clock."},
        {0}};
    struct sheet sheet = {"rank", "report", "id", columns};
    sheet_conclude(&sheet, OUTCOME_SKIPPED, "Each rank's own rates");
    const cJSON *result = NULL, *lane = NULL;
    for (int i = 0; i < count; i++) {
        cJSON_ArrayForEach (result, json_member(runs[i].report, "results")) {
            cJSON_ArrayForEach (lane, json_member(result, "per_rank")) {
                struct sheet_case *row =
                    sheet_add(&sheet, (struct case_facts){.group = count > 1 ? runs[i].path : NULL,
                                                          .name = json_text(result, "id"),
                                                          .unit = json_text(result, "unit")});
                case_set_text(row, RANK, format_figure(json_number(lane, "rank"), "").text);
                case_set_text(row, HOST, json_text(lane, "host"));
                case_set_text(row, UUID, json_text(lane, "uuid"));
                row->figures[VALUE] = json_number(lane, "value");
            }
        }
    }
    return sheet;
}
