/* The verdict on the whole run, and what its reader should know. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/regression/compare.h"
#include "pure/report/describe.h"
#include "pure/report/gpus.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

static int count_with(const cJSON *results, const char *verdict)
{
    const cJSON *result = NULL;
    int count = 0;
    cJSON_ArrayForEach (result, results)
        count += json_is(result, "verdict", verdict);
    return count;
}

/* True if no inconclusive result's interval reaches beyond the threshold of a slow-down. */
static bool doubts_are_harmless(const cJSON *results, double threshold)
{
    const cJSON *result = NULL;
    cJSON_ArrayForEach (result, results)
        if (json_is(result, "verdict", "inconclusive") &&
            !(json_number(result, "low") >= -threshold))
            return false;
    return true;
}

/* Why the comparison fails whatever its results say; or NULL. */
static const char *flaw_of(const struct view *current, bool compared)
{
    if (current->status == REPORT_INCOMPLETE)
        return "the run did not finish";
    if (current->status == REPORT_FAILED)
        return "the run had a failure";
    return compared ? NULL : "nothing to compare";
}

void compare_add_summary(cJSON *answer, const struct view *current, bool compared)
{
    const char *flaw = flaw_of(current, compared);
    static const char *const verdicts[] = {"wrong",  "missing", "slower", "inconclusive",
                                           "faster", "same",    "new",    "unmatched"};
    const cJSON *results = json_member(answer, "results"), *result = NULL;
    const double threshold = json_number(answer, "threshold");
    bool failed = flaw;
    cJSON_ArrayForEach (result, results)
        failed |= cJSON_IsTrue(json_member(result, "failed"));
    char text[320];
    TEXT_SET(text, "%s:", failed ? "FAIL" : "PASS");
    if (flaw)
        TEXT_ADD(text, " %s;", flaw);
    for (int i = 0, listed = 0; i < COUNT_OF(verdicts); i++) {
        const int count = count_with(results, verdicts[i]);
        if (count)
            TEXT_ADD(text, "%s %d %s", listed++ ? "," : "", count, verdicts[i]);
        if (count && strcmp(verdicts[i], "inconclusive") == 0 &&
            doubts_are_harmless(results, threshold))
            TEXT_ADD(text, " (a slow-down of more than %g%% is ruled out)", 100 * threshold);
    }
    json_add_text(answer, "verdict", failed ? "fail" : "pass");
    json_add_text(answer, "summary", text);
}

bool compare_add_sensitivity(cJSON *answer, cJSON *notes)
{
    const cJSON *results = json_member(answer, "results"), *result = NULL;
    double *values = allocate((size_t)cJSON_GetArraySize(results), sizeof *values), worst = 0;
    int count = 0;
    cJSON_ArrayForEach (result, results) {
        if (json_member(result, "smallest_visible")) {
            values[count] = json_number(result, "smallest_visible");
            worst = fmax(worst, values[count++]);
        }
    }
    const double typical = median(values, count);
    free(values);
    json_add_figure(answer, "smallest_visible", typical);
    char text[320];
    TEXT_SET(text, "The smallest slow-down that could have been seen is %.1f%%", 100 * typical);
    if (worst > typical + 0.001)
        TEXT_ADD(text, " for the median result, and %.1f%% for the noisiest", 100 * worst);
    TEXT_ADD(text, ". The threshold is %g%%.", 100 * json_number(answer, "threshold"));
    if (count)
        json_add_text(notes, NULL, text);
    return count > 0;
}

static void note_noise(const cJSON *answer, int baselines, cJSON *notes)
{
    char text[320];
    const double percent = 100 * json_number(answer, "deviation");
    if (json_is(answer, "noise", "measured"))
        TEXT_SET(text, "Noise between runs was measured from %d baselines%s.", baselines,
                 baselines < 3 ? "; three or more measure it far better" : "");
    else if (json_is(answer, "noise", "given"))
        TEXT_SET(text, "Noise between runs is %g%%, as --noise says.", percent);
    else
        TEXT_SET(text,
                 "One baseline cannot show the noise between runs, so %g%% is assumed. Give three "
                 "or more, or a folder of them, to measure it.",
                 percent);
    json_add_text(notes, NULL, text);
}

static void note_changes(const cJSON *answer, cJSON *notes)
{
    const cJSON *change = NULL;
    cJSON_ArrayForEach (change, json_member(answer, "changes")) {
        const char *from = json_text(change, "from"), *to = json_text(change, "to");
        char text[1024];
        TEXT_SET(text, "Changed: %s, from %s to %s.", json_text(change, "what"),
                 *from ? from : "unset", *to ? to : "unset");
        json_add_text(notes, NULL, text);
    }
}

static bool used_nccl(const struct view *view)
{
    for (int i = 0; i < view->row_count; i++)
        if (view->rows[i].status == ROW_OK && text_starts(view->rows[i].transport, "nccl"))
            return true;
    return false;
}

static bool has_tensor(const struct view *view)
{
    for (int i = 0; i < view->row_count; i++)
        if (!row_feeds_verdicts(&view->rows[i]))
            return true;
    return false;
}

static void add_left_out(cJSON *answer, const struct runs *baselines, cJSON *notes)
{
    const cJSON *entry = NULL;
    cJSON *list = cJSON_AddArrayToObject(answer, "left_out");
    cJSON_ArrayForEach (entry, baselines->left_out) {
        char text[FAILURE_TEXT_MAX];
        TEXT_SET(text, "%s was left out of the baselines: %s.", json_text(entry, "path"),
                 json_text(entry, "reason"));
        json_add_text(notes, NULL, text);
        cJSON_AddItemToArray(list, cJSON_Duplicate(entry, true));
    }
}

void compare_conclude(cJSON *answer, const struct runs *baselines, const struct view *current)
{
    cJSON *notes = cJSON_AddArrayToObject(answer, "notes");
    if (current->imported)
        json_add_text(notes, NULL, describe_origin(current).text);
    const bool compared = compare_add_sensitivity(answer, notes);
    if (compared)
        note_noise(answer, baselines->count, notes);
    else if (current->imported)
        json_add_text(notes, NULL, "No rate has the same id on both sides.");
    else
        json_add_text(notes, NULL,
                      "No rate has the same id on both sides. Use the baseline's options and "
                      "sizes, as run --baseline does.");
    note_changes(answer, notes);
    if (has_tensor(current) || has_tensor(&runs_newest(baselines)->view))
        json_add_text(notes, NULL,
                      "The tensor variant does not fail a comparison by being slower or left out.");
    add_left_out(answer, baselines, notes);
    if (report_is_copy(runs_newest(baselines)->report, current->json))
        json_add_text(notes, NULL,
                      "The baseline is the current report itself, so this shows nothing.");

    bool nccl_before = false;
    for (int i = 0; i < baselines->count; i++)
        nccl_before |= used_nccl(&baselines->items[i].view);
    const bool nccl_now = used_nccl(current);
    cJSON_AddBoolToObject(answer, "nccl_tested", nccl_before && nccl_now);
    if (!nccl_now && !current->program && !current->imported)
        json_add_text(notes, NULL, "NCCL not tested: no result went through it.");
    else if (nccl_now && !nccl_before)
        json_add_text(notes, NULL, "NCCL not tested: no result of a baseline went through it.");
    compare_add_summary(answer, current, compared);
}
