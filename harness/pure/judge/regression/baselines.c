/* Which saved runs can serve as baselines. */
#include <string.h>

#include "pure/judge/regression/compare.h"
#include "pure/report/describe.h"
#include "pure/report/foreign.h"

/* No two runs have the same start and the same samples. */
bool report_is_copy(const cJSON *report, const cJSON *current)
{
    const cJSON *a = cJSON_GetArrayItem(json_member(report, "results"), 0);
    const cJSON *b = cJSON_GetArrayItem(json_member(current, "results"), 0);
    for (; a && b; a = a->next, b = b->next)
        if (!json_agree(a, b, "id") || !json_agree(a, b, "value") || !json_agree(a, b, "samples"))
            return false;
    return !a && !b && json_agree(json_member(report, "run"), json_member(current, "run"), "when");
}

/* NULL if it can serve. */
static const char *flaw_of(const struct run *run)
{
    if (run->view.status == REPORT_INCOMPLETE)
        return "its run did not finish";
    if (json_is(json_member(run->report, "regression"), "verdict", "fail"))
        return "it failed against its own baselines";
    if (run->view.imported) /* there a failure spoils no other result */
        return NULL;
    return run->view.status == REPORT_FAILED ? "its run had a failure" : NULL;
}

enum status compare_choose_baselines(struct runs *baselines, const cJSON *current, bool named_alone)
{
    const bool several = baselines->count > 1;
    for (int i = 0; i < baselines->count;) {
        const char *flaw = flaw_of(&baselines->items[i]);
        if (!flaw && !named_alone && current && report_is_copy(baselines->items[i].report, current))
            flaw = "it is a copy of the current report";
        if (flaw)
            runs_leave_out(baselines, i, flaw);
        else
            i++;
    }
    if (baselines->count > 0)
        return STATUS_OK;
    const cJSON *newest = baselines->left_out->child->prev;
    return FAIL(STATUS_USAGE,
                "%s cannot be a baseline%s: %s.\nNext: take a new baseline with a run that has no "
                "--baseline or --against.",
                json_text(newest, "path"), several ? ", and nor can the others" : "",
                json_text(newest, "reason"));
}

/* Whether `other` has each model that `view` names. A failed run may name none. */
static bool has_models_of(const struct view *other, const struct view *view)
{
    const char *checked = UNKNOWN_GPU;
    for (const struct view_rank *rank = view->ranks; rank < view->ranks + view->rank_count;
         rank++) {
        bool found =
            strcmp(rank->device_name, checked) == 0 || strcmp(rank->device_name, UNKNOWN_GPU) == 0;
        for (int i = 0; i < other->rank_count && !found; i++)
            found = strcmp(other->ranks[i].device_name, rank->device_name) == 0;
        if (!found)
            return false;
        checked = rank->device_name;
    }
    return true;
}

/* An import lists whichever GPUs its jobs were given, and its ids say how many each run had. */
bool compare_has_same_hardware(const struct view *baseline, const struct view *current)
{
    if (baseline->imported && current->imported)
        return baseline->on_gpu == current->on_gpu && has_models_of(baseline, current);
    return strcmp(describe_hardware(baseline).text, describe_hardware(current).text) == 0;
}
