#include "pure/judge/regression/pairs.h"

#include <math.h>
#include <stdlib.h>

#include "pure/report/describe.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

#define MISS_CHANCE 0.05
/* A printed figure is doubted if the clock shows this much more of a slow-down. */
#define CLOCK_GAP 1.2

/* If a value is the true median, each pair falls below it as a fair coin would. This is the
 * logarithm of how much better a coin of unknown bias (Jeffreys' prior) explains `below` of
 * `count`. For a fair coin, the chance that this ratio ever reaches x is at most 1/x (Ville's
 * inequality), which is what allows a look after every pair. */
static double log_evidence(int below, int count)
{
    return lgamma(below + 0.5) + lgamma(count - below + 0.5) - lgamma(count + 1) - log(M_PI) +
           count * M_LN2;
}

struct change pairs_change(const double *rates, const double *against, int count, int comparisons)
{
    double *logs = allocate((size_t)count, sizeof *logs);
    for (int i = 0; i < count; i++)
        logs[i] = log(rates[i] / against[i]);
    sort_ascending(logs, count);
    struct change change = {.value = expm1(median(logs, count)), .low = -1, .high = INFINITY};
    for (int below = 0;
         2 * below < count && log_evidence(below, count) >= log(comparisons / MISS_CHANCE);
         below++) {
        change.low = expm1(logs[below]);
        change.high = expm1(logs[count - 1 - below]);
    }
    free(logs);
    return change;
}

bool pairs_are_clear(struct change change, const struct compare_options *options)
{
    const double least = -options->threshold_percent / 100;
    return isfinite(change.high) && (change.high < least || change.low >= least);
}

/* A slow-down fails when its median is beyond both the threshold and the interval's reach. The
 * median itself seldom strays by more than half that reach. */
static double smallest_visible(struct change change, double threshold)
{
    const double reach = fmax(change.high - change.value, change.value - change.low);
    return fmin(1, fmax(threshold, reach) + reach / 2);
}

static void note_printed(const struct row *row, struct change change, double baseline, cJSON *notes)
{
    const cJSON *program = json_member(row->json, "program");
    const cJSON *printed = json_member(program, "printed");
    const char *unit = json_text(printed, "unit");
    const double longer = row->copy_seconds / json_number(program, "against_seconds");
    char text[320];
    if (cJSON_IsTrue(json_member(printed, "lower_is_better")) && row->ranks == 1) {
        TEXT_SET(text, "It printed %s there, and %s here.",
                 describe_figure(1 / baseline, unit).text,
                 describe_figure(1 / row->value, unit).text);
        json_add_text(notes, NULL, text);
    }
    if (printed && longer > CLOCK_GAP && longer * (1 + change.value) > CLOCK_GAP) {
        TEXT_SET(text,
                 "By the clock, a run takes %.0f%% longer here, which the printed figure does not "
                 "show. Check that --metric takes the right number, and that a time has "
                 "--lower-is-better.",
                 100 * (longer - 1));
        json_add_text(notes, NULL, text);
    }
}

static void add_pairs(cJSON *out, const struct row *row, int comparisons,
                      const struct compare_options *options, cJSON *notes)
{
    const cJSON *list = json_member(json_member(row->json, "program"), "against_samples");
    const cJSON *item = NULL;
    double *against = allocate((size_t)cJSON_GetArraySize(list), sizeof *against);
    int count = 0;
    cJSON_ArrayForEach (item, list)
        against[count++] = cJSON_GetNumberValue(item);
    const double threshold = options->threshold_percent / 100, baseline = median(against, count);
    struct change change = pairs_change(row->samples, against, count, comparisons);
    const bool clear = pairs_are_clear(change, options);
    change.worst_same = clear ? -1 : 0;
    json_add_figure(out, "baseline", baseline);
    json_add_count(out, "pairs", count);
    double visible = smallest_visible(change, threshold);
    if (clear) /* a pass rules out any loss beyond the threshold; a failure has seen its own loss */
        visible = fmin(visible, fmax(threshold, -change.value));
    compare_judge_change(out, change, visible, options);
    free(against);

    char text[640];
    TEXT_SET(text, "%s: ", describe_result(row).text);
    if (!clear)
        TEXT_ADD(text,
                 "noise still left the answer open after %d pairs of runs. For a firmer answer, "
                 "raise --time.",
                 count);
    else if (json_is(out, "verdict", "inconclusive"))
        TEXT_ADD(text,
                 "a slow-down of more than %g%% was ruled out after %d pairs of runs. Noise leaves "
                 "open only whether it is faster.",
                 options->threshold_percent, count);
    else
        TEXT_ADD(text, "the answer was clear after %d pairs of runs.", count);
    json_add_text(notes, NULL, text);
    note_printed(row, change, baseline, notes);
}

static void add_result(cJSON *list, const struct row *row, int comparisons,
                       const struct compare_options *options, cJSON *notes)
{
    char reason[FAILURE_TEXT_MAX];
    cJSON *out = compare_add_result(list, row, row->status == ROW_OK);
    if (row->status == ROW_OK) {
        add_pairs(out, row, comparisons, options, notes);
        return;
    }
    TEXT_SET(reason, "%s: %s", row_status_names[row->status], row->reason);
    compare_set_verdict(out, row_failed(row) ? "missing" : "unmatched", row_failed(row), reason);
    json_add_figure(out, "baseline", NAN);
}

cJSON *compare_pairs(const struct run *current, const struct compare_options *options)
{
    struct view view = view_make(current->report);
    const char *folder = json_text(view.program, "against");
    cJSON *answer = compare_begin(current->path, &view, options);
    json_add_text(answer, "noise", "paired");
    json_add_figure(answer, "deviation", NAN);
    compare_add_run(json_add_object(cJSON_AddArrayToObject(answer, "baselines"), NULL), folder,
                    &view);
    cJSON_AddArrayToObject(answer, "changes");
    cJSON_AddArrayToObject(answer, "left_out");
    cJSON_AddFalseToObject(answer, "nccl_tested");

    char text[PATH_MAX + 160];
    cJSON *notes = cJSON_AddArrayToObject(answer, "notes");
    TEXT_SET(text,
             "The baseline is the same command in the folder %s, and the change is the median of "
             "the pairs' own changes.",
             folder);
    const int measured = view_count(&view, ROW_OK);
    if (measured)
        json_add_text(notes, NULL, text);
    cJSON *list = cJSON_AddArrayToObject(answer, "results");
    for (int i = 0; i < view.row_count; i++)
        add_result(list, &view.rows[i], measured, options, notes);
    compare_add_summary(answer, &view, compare_add_sensitivity(answer, notes));
    view_free(&view);
    return answer;
}
