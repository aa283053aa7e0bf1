#include "pure/render/report_sheets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/acceptance.h"
#include "pure/render/conclusions.h"
#include "pure/render/regression.h"
#include "pure/render/sheet_formats.h"
#include "pure/render/training_words.h"
#include "pure/report/dates.h"
#include "pure/report/describe.h"
#include "pure/report/labels.h"
#include "shared/base/text.h"
#include "shared/base/words.h"

enum {
    WORKLOAD,
    VARIANT,
    DTYPE,
    MODE,
    TRANSPORT,
    SIZE,
    RANKS,
    GPUS,
    NODES,
    STREAMS,
    VALUE,
    SPREAD,
    OF_PEAK,
    SPEEDUP,
    EFFICIENCY,
    AGAINST_MULTI,
    START_TIME,
    COPY_SECONDS,
    WORST_COPY_SECONDS,
    GPU_BYTES
};

static const struct column result_columns[] = {
    [WORKLOAD] = {.key = "workload", .kind = COLUMN_TEXT},
    [VARIANT] = {.key = "variant", .kind = COLUMN_TEXT},
    [DTYPE] = {.key = "dtype", .kind = COLUMN_TEXT},
    [MODE] = {.key = "mode", .kind = COLUMN_TEXT},
    [TRANSPORT] = {.key = "transport", .kind = COLUMN_TEXT},
    [SIZE] = {.key = "size_bytes",
              .kind = COLUMN_NUMBER,
              .help = "The size of a buffer; for matmul, of the product."},
    [RANKS] = {.key = "ranks", .kind = COLUMN_NUMBER, .help = "How many ranks took part."},
    [GPUS] = {.key = "gpus", .kind = COLUMN_NUMBER, .help = "How many GPUs they used."},
    [NODES] = {.key = "nodes", .kind = COLUMN_NUMBER, .help = "How many nodes they used."},
    [STREAMS] = {.key = "streams", .kind = COLUMN_NUMBER, .help = "Streams for each rank."},
    [VALUE] = {.key = "value",
               .title = "rate",
               .kind = COLUMN_RATE,
               .help = "The median rate of all ranks together, or the bus bandwidth."},
    [SPREAD] = {.key = "spread",
                .title = "spread",
                .kind = COLUMN_SHARE,
                .help = "The range of the samples over their median."},
    [OF_PEAK] = {.key = "of_peak",
                 .title = "of peak",
                 .kind = COLUMN_SHARE,
                 .help = "The rate over the hardware's limit."},
    [SPEEDUP] = {.key = "speedup",
                 .title = "speed-up",
                 .kind = COLUMN_NUMBER,
                 .help = "The rate over that with the fewest ranks."},
    [EFFICIENCY] = {.key = "efficiency",
                    .title = "efficiency",
                    .kind = COLUMN_SHARE,
                    .help = "The speed-up over the growth in GPUs or cores."},
    [AGAINST_MULTI] = {.key = "against_multi",
                       .title = "against multi",
                       .kind = COLUMN_NUMBER,
                       .help = "The rate over that of mode multi."},
    [START_TIME] = {.key = "start_time_seconds",
                    .kind = COLUMN_NUMBER,
                    .help = "When the run began, as Unix time."},
    [COPY_SECONDS] = {.key = "copy_seconds",
                      .title = "seconds a copy",
                      .kind = COLUMN_NUMBER,
                      .help = "The median time of one copy of a user's program."},
    [WORST_COPY_SECONDS] = {.key = "worst_copy_seconds",
                            .title = "at worst",
                            .kind = COLUMN_NUMBER,
                            .help = "The longest time of one copy."},
    [GPU_BYTES] = {.key = "copy_gpu_bytes",
                   .title = "GPU memory",
                   .kind = COLUMN_BYTES,
                   .help = "The most GPU memory that one copy took."},
    {0},
};

static enum case_outcome outcome_of(const struct row *row)
{
    if (row_failed(row))
        return OUTCOME_FAIL;
    return row->status == ROW_OK ? OUTCOME_PASS : OUTCOME_SKIPPED;
}

static void add_results(struct sheet *sheet, const struct view *view, const char *group)
{
    const double start_seconds = date_seconds(view->when);
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        const struct description label = describe_result(row);
        struct sheet_case *added =
            sheet_add(sheet, (struct case_facts){.outcome = outcome_of(row),
                                                 .group = group,
                                                 .name = row->id,
                                                 .label = label.text,
                                                 .verdict = row_status_names[row->status],
                                                 .message = row->reason,
                                                 .unit = row->unit});
        added->labels = labels_of_report(view->json);
        case_set_text(added, WORKLOAD, row->workload);
        case_set_text(added, VARIANT, row->variant);
        case_set_text(added, DTYPE, row->dtype);
        case_set_text(added, MODE, row->mode);
        case_set_text(added, TRANSPORT, row->transport);
        double *figures = added->figures;
        figures[SIZE] = row->size;
        for (int i = RANKS; i <= STREAMS;
             i++) /* from the JSON, so that an absent one stays empty */
            figures[i] = json_number(row->json, result_columns[i].key);
        if (row->status == ROW_OK)
            figures[VALUE] = row->value;
        figures[SPREAD] = json_number(row->json, "spread");
        figures[OF_PEAK] = json_number(row->json, "percent_of_peak") / 100;
        if (row->by_scale.base != row) {
            figures[SPEEDUP] = row->by_scale.speedup;
            figures[EFFICIENCY] = row->by_scale.efficiency;
        }
        figures[AGAINST_MULTI] = row->by_mode.ratio;
        figures[START_TIME] = start_seconds;
        figures[COPY_SECONDS] = row->copy_seconds;
        figures[WORST_COPY_SECONDS] = row->worst_copy_seconds;
        figures[GPU_BYTES] = row->gpu_bytes;
    }
}

static void note_hardware(struct sheet *sheet, const struct view *view)
{
    int nodes = 0;
    for (int i = 0; i < view->rank_count; i++)
        nodes += view->ranks[i].node == view->ranks[i].number;
    char where[160];
    if (nodes == 1)
        TEXT_SET(where, "%s", view->ranks[0].host);
    else
        TEXT_SET(where, "%d nodes", nodes);
    const char *cpu = json_text(json_member(json_member(view->json, "run"), "first_host"), "cpu");
    struct description hardware = describe_hardware(view);
    if (!view->on_gpu && *cpu)
        TEXT_ADD(hardware.text, " (%s)", cpu);
    sheet_note(sheet, "%d rank%s on %s, using %s.", view->rank_count, text_plural(view->rank_count),
               where, hardware.text);
}

static void note_command(struct sheet *sheet, const struct view *view)
{
    char *line = words_quoted_from_json(json_member(view->program, "command"));
    if (*line)
        sheet_note(sheet, "The command was: %s", line);
    free(line);
}

static void note_software(struct sheet *sheet, const struct view *view)
{
    const cJSON *library = NULL;
    char versions[1024] = "";
    cJSON_ArrayForEach (library, json_member(json_member(view->json, "run"), "software")) {
        const char *version = json_text(library, "version");
        if (!*version)
            continue;
        /* Some versions start with the product's name, and after the number say how it was built.
         */
        const size_t name_length = strcspn(version, "0123456789");
        const size_t number_length = strcspn(version + name_length, " ");
        TEXT_ADD(versions, "%s ", versions[0] ? "," : ";");
        if (name_length == 0)
            TEXT_ADD(versions, "%s ", library->string);
        TEXT_ADD(versions, "%.*s", (int)(name_length + number_length), version);
    }
    if (view->imported)
        sheet_note(sheet, "%s", describe_origin(view).text);
    sheet_note(sheet, "Run at %s%s.", *view->when ? view->when : "an unknown time", versions);
}

static void note_conclusions(struct sheet *sheet, const struct conclusions *conclusions)
{
    for (int i = 0; i < conclusions->count; i++) {
        const struct conclusion *c = &conclusions->items[i];
        sheet_note(sheet, "%s: %s%s%s", c->topic, c->text, c->command ? " " : "",
                   c->command ? c->command : "");
    }
}

static void note_messages(struct sheet *sheet, const struct view *view)
{
    for (int i = 0; i < view->error_count; i++)
        sheet_note(sheet, "Error: %s", view->errors[i].text);
    const cJSON *warning = NULL;
    cJSON_ArrayForEach (warning, json_member(view->json, "warnings"))
        sheet_note(sheet, "Warning: %s", cJSON_IsString(warning) ? warning->valuestring : "");
}

static void note_step(struct sheet *sheet, const struct view *view)
{
    const cJSON *training = json_member(view->json, "training"),
                *step = json_member(training, "step");
    if (!isnan(json_number(step, "compute_seconds")))
        sheet_note(sheet,
                   "A step is %.3g s of computing, %.3g s of communication and %.3g s of waiting.",
                   json_number(step, "compute_seconds"), json_number(step, "communication_seconds"),
                   json_number(step, "waiting_seconds"));
    if (!isnan(json_number(training, "mfu")))
        sheet_note(sheet, "MFU is %.1f%%.", 100 * json_number(training, "mfu"));
    if (training && view->row_count && *describe_straggler(view->rows).text)
        sheet_note(sheet, "%s", describe_straggler_fully(view->rows).text);
}

static void conclude_results(struct sheet *sheet, const struct run *runs, int count)
{
    bool run_failed = false, incomplete = false;
    int culprits = 0, tally[OUTCOME_SKIPPED + 1] = {0};
    for (int i = 0; i < count; i++) {
        const struct view *view = &runs[i].view;
        run_failed |= view->status == REPORT_FAILED;
        incomplete |= view->status == REPORT_INCOMPLETE;
        culprits += cJSON_GetArraySize(json_member(runs[i].report, "culprits"));
        for (int r = 0; r < view->row_count; r++)
            tally[outcome_of(&view->rows[r])]++;
    }
    const int passed = tally[OUTCOME_PASS], failed = tally[OUTCOME_FAIL];
    char counts[160] = "";
    if (culprits)
        TEXT_SET(counts, "%d slow part%s named; ", culprits, text_plural(culprits));
    TEXT_ADD(counts, "%d result%s %s, %d skipped, %d failed", passed, text_plural(passed),
             describe_measured(&runs[count - 1].view), tally[OUTCOME_SKIPPED], failed);
    const cJSON *training = json_member(runs[count - 1].report, "training");
    if (run_failed || failed)
        sheet_conclude(sheet, OUTCOME_FAIL, "FAIL: %s", counts);
    else if (incomplete)
        sheet_conclude(sheet, OUTCOME_FAIL, "INCOMPLETE: %s", counts);
    else if (passed || !isnan(json_number(training, "eval_loss")))
        sheet_conclude(sheet, OUTCOME_PASS, "OK: %s", counts);
    else
        sheet_conclude(sheet, OUTCOME_SKIPPED, "NOTHING RAN: %s", counts);
}

struct sheet no_results(void)
{
    return (struct sheet){.kind = "result",
                          .group_key = "report",
                          .name_key = "id",
                          .columns = result_columns,
                          .outcome = OUTCOME_SKIPPED};
}

void results_extend(struct sheet *sheet, const struct run *run, const char *group)
{
    struct sheet own = no_results();
    conclude_results(&own, run, 1);
    if (sheet->outcome != OUTCOME_FAIL && own.outcome != OUTCOME_SKIPPED)
        sheet->outcome = own.outcome;
    sheet_free(&own);
    const int first = sheet->count;
    add_results(sheet, &run->view, group);
    for (int i = first; i < sheet->count; i++)
        sheet->cases[i].labels = NULL; /* they are the report's, which may soon be freed */
}

struct sheet result_rows(const struct run *run)
{
    struct sheet sheet = no_results();
    add_results(&sheet, &run->view, run->path);
    return sheet;
}

/* The count of results then becomes a note. A failure stays the headline. */
static void lead_with(struct sheet *sheet, const char *answer)
{
    if (!*answer || sheet->outcome != OUTCOME_PASS)
        return;
    sheet_note(sheet, "%s.", sheet->headline);
    sheet_conclude(sheet, OUTCOME_PASS, "OK: %s", answer);
}

struct sheet results_sheet(const struct run *runs, int count)
{
    const struct view *newest = &runs[count - 1].view;
    struct sheet sheet = no_results();
    for (int i = 0; i < count; i++)
        add_results(&sheet, &runs[i].view, count > 1 ? runs[i].path : NULL);
    if (count == 1)
        sheet.labels = labels_of_report(runs->report);
    conclude_results(&sheet, runs, count);
    struct conclusions summary = training_summary(json_member(newest->json, "training"));
    struct conclusions findings = conclusions_draw(newest);
    note_conclusions(&sheet, &summary);
    note_step(&sheet, newest);
    note_conclusions(&sheet, &findings);
    if (count == 1)
        lead_with(&sheet, *summary.headline ? summary.headline : findings.headline);
    conclusions_free(&summary);
    conclusions_free(&findings);
    note_messages(&sheet, newest);
    note_command(&sheet, newest);
    note_hardware(&sheet, newest);
    note_software(&sheet, newest);
    return sheet;
}

bool run_has_verdict(const struct run *run)
{
    return cJSON_IsObject(json_member(run->report, "regression")) ||
           cJSON_IsObject(json_member(run->report, "acceptance"));
}

struct sheet verdict_sheet(const struct run *run)
{
    if (!run_has_verdict(run))
        return results_sheet(run, 1);
    const cJSON *regression = json_member(run->report, "regression");
    struct sheet sheet;
    if (cJSON_IsObject(regression)) {
        sheet = compare_sheet(regression);
        if (sheet.outcome == OUTCOME_PASS && run->view.status != REPORT_OK)
            sheet_conclude(&sheet, OUTCOME_FAIL, "FAIL: no result is slower, but the run failed");
        struct conclusions findings = conclusions_draw(&run->view);
        note_conclusions(&sheet, &findings);
        conclusions_free(&findings);
        note_messages(&sheet, &run->view);
    } else {
        sheet = acceptance_sheet(json_member(run->report, "acceptance"));
    }
    if (!sheet.labels)
        sheet.labels = labels_of_report(run->report);
    note_command(&sheet, &run->view);
    note_hardware(&sheet, &run->view);
    note_software(&sheet, &run->view);
    return sheet;
}
