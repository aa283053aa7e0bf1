/* gpubench compare: baselines and a run, to a verdict. */
#include "pure/judge/regression/compare.h"

#include <string.h>

#include "pure/render/regression.h"
#include "pure/report/saved.h"
#include "rank/commands/compare/compare.h"
#include "rank/launch/offline.h"
#include "shared/base/deliver.h"

static enum status give_verdict(const struct arguments *arguments, const struct runs *baselines,
                                const struct run *current)
{
    const struct options *options = &arguments->options;
    struct delivery delivery;
    TRY(compare_check(baselines, current->report, &options->compare));
    TRY(delivery_start(&delivery, options->output));
    cJSON *answer = compare_runs(baselines, current, &options->compare);
    runs_label_comparison(baselines, current->report, answer);
    const bool passed = json_is(answer, "verdict", "pass");
    compare_render(answer, chosen_format(arguments), delivery.out);
    const enum status written = delivery_finish(&delivery);
    if (!output_is_stdout(&delivery.output)) /* a CI job's log should say why it failed */
        compare_print(answer, stdout);
    cJSON_Delete(answer);
    TRY(written);
    return passed ? STATUS_OK : STATUS_VERDICT;
}

static enum status compare_files(const struct arguments *arguments, int count)
{
    if (count < 2)
        return FAIL(STATUS_USAGE, "compare needs one or more baselines and then the current "
                                  "report: gpubench compare old.json new.json");
    struct runs baselines = {0};
    struct run current = {.path = arguments->rest[count - 1]};
    enum status status = runs_load(arguments->rest, count - 1, current.path, &baselines);
    if (status == STATUS_OK)
        status = report_load(current.path, &current.report);
    if (status == STATUS_OK)
        status = compare_choose_baselines(
            &baselines, current.report,
            count == 2 && strcmp(baselines.items->path, arguments->rest[0]) == 0);
    if (status == STATUS_OK)
        status = give_verdict(arguments, &baselines, &current);
    runs_free(&baselines);
    cJSON_Delete(current.report);
    return status;
}

enum status compare_main(const struct invocation *invocation)
{
    return with_files(invocation, compare_files);
}
