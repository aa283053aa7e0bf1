/* Which saved runs can serve as baselines. */
#include <string.h>

#include "pure/judge/regression/compare.h"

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
