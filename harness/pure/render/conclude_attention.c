/* Which kind of attention training used, and why. */
#include <string.h>

#include "pure/render/conclusions.h"
#include "pure/report/describe.h"

#define TOPIC "Attention"

static const char *reason_of(const struct row *row)
{
    /* The CPU has no choice to tell of. */
    return row->gpus > 0 ? json_text(json_member(row->json, "attention"), "reason") : "";
}

static bool is_first_with_its_reason(const struct view *view, const struct row *row)
{
    for (const struct row *earlier = view->rows; earlier < row; earlier++)
        if (strcmp(reason_of(earlier), reason_of(row)) == 0)
            return false;
    return *reason_of(row);
}

void conclude_attention(const struct view *view, struct conclusions *out)
{
    const struct row *const end = view->rows + view->row_count;
    int reasons = 0;
    for (const struct row *row = view->rows; row < end; row++)
        reasons += is_first_with_its_reason(view, row);
    for (const struct row *row = view->rows; row < end; row++) {
        const char *used = json_text(json_member(row->json, "attention"), "used");
        if (!is_first_with_its_reason(view, row))
            continue;
        if (reasons > 1)
            conclusions_add(out, TOPIC, "%s, first in %s: %s.", used, describe_result(row).text,
                            reason_of(row));
        else
            conclusions_add(out, TOPIC, "%s: %s.", used, reason_of(row));
    }
}
