/* What there is to say of a user's program, beyond its scaling and its modes. */
#include <stdlib.h>

#include "pure/render/conclusions.h"
#include "pure/report/describe.h"
#include "shared/base/words.h"

#define GOOD_OVERLAP 0.9

static void conclude_idle_gpu(const struct view *view, struct conclusions *out)
{
    const struct row *idle = NULL;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        if (row->status == ROW_OK && !row->never_used_gpu)
            return;
        if (row->never_used_gpu)
            idle = row;
    }
    if (idle)
        conclusions_add(out, "GPU",
                        "%s never touched the GPU, as far as NVML shows. These figures say nothing "
                        "about the GPU, or about sharing it.",
                        idle->label);
}

static void conclude_overlap(const struct view *view, struct conclusions *out)
{
    const struct row *worst = NULL;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++)
        if (row->overlap < (worst ? worst->overlap : GOOD_OVERLAP))
            worst = row;
    if (worst)
        conclusions_add(out, "Overlap",
                        "The copies did not all work at the same time, so only a part of their "
                        "printed rates was added up: as little as %.0f%% (%s). If they just start "
                        "unevenly, give each run more work.",
                        100 * worst->overlap, describe_setting(worst).text);
}

/* The fewest copies that were too many in every mode. */
static void conclude_limit(const struct view *view, struct conclusions *out)
{
    const struct row *const end = view->rows + view->row_count, *first = NULL;
    int most_measured = 0;
    for (const struct row *row = view->rows; row < end; row++)
        if (row->status == ROW_OK && row->gpus == 1 && row->ranks > most_measured)
            most_measured = row->ranks;
    for (const struct row *row = view->rows; row < end; row++)
        if (*row->limit && row->ranks > most_measured && (!first || row->ranks < first->ranks))
            first = row;
    if (first)
        conclusions_add(out, "Copies", "No more copies were measured: %s.", first->reason);
}

void conclude_program(const struct view *view, struct conclusions *out)
{
    conclude_idle_gpu(view, out);
    conclude_overlap(view, out);
    conclude_limit(view, out);
    const cJSON *advice = json_member(view->json, "recommendation");
    if (!cJSON_IsObject(advice))
        return;
    conclusions_add(out, "Advice", "%s Run:", json_text(advice, "text"));
    out->items[out->count - 1].command = words_quoted_from_json(json_member(advice, "command"));
}
