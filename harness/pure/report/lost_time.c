#include "pure/report/lost_time.h"

#include <math.h>

#include "pure/report/differences.h"

#define UNEXPLAINED_SHARE 0.25 /* of the lost time */

static const char *const part_keys[] = {[LOST_COMPUTE] = "compute_seconds",
                                        [LOST_COMMUNICATION] = "communication_seconds",
                                        [LOST_WAITING] = "waiting_seconds"};

double step_part_seconds(const struct row *row, enum lost_part part)
{
    return json_number(json_member(row->json, "step"), part_keys[part]);
}

static double step_seconds(const struct row *row)
{
    const double context = json_number(json_member(row->json, "model"), "context");
    return json_number(row->json, "batch") * context / row->value;
}

bool row_has_step(const struct row *row)
{
    for (int part = 0; part < COUNT_OF(part_keys); part++)
        if (!isfinite(step_part_seconds(row, part)))
            return false;
    return row->status == ROW_OK && step_seconds(row) > 0;
}

bool row_has_lost_time(const struct row *row)
{
    const struct row *base = row->by_scale.base;
    return base && row_has_step(row) && row_has_step(base) && base->devices > 0 &&
           row->devices > base->devices;
}

struct lost_time lost_time_of(const struct row *row)
{
    const struct row *base = row->by_scale.base;
    /* A device's work, over that in the baseline: 1 in weak scaling, and 1/n in strong. */
    const double work = (json_number(row->json, "batch") / row->devices) /
                        (json_number(base->json, "batch") / base->devices);
    struct lost_time lost = {.step_seconds = step_seconds(row),
                             .ideal_seconds = work * step_seconds(base)};
    lost.seconds[LOST_UNEXPLAINED] = lost.step_seconds - lost.ideal_seconds;
    for (int part = 0; part < COUNT_OF(part_keys); part++) {
        lost.seconds[part] = step_part_seconds(row, part) - work * step_part_seconds(base, part);
        lost.seconds[LOST_UNEXPLAINED] -= lost.seconds[part];
    }
    lost.variation = fmax(row_variation(row), row_variation(base));
    lost.noisy = lost.variation > LARGEST_QUIET_NOISE;
    lost.shared = row->ranks > row->devices;
    lost.much_unexplained = fabs(lost.seconds[LOST_UNEXPLAINED]) >
                            UNEXPLAINED_SHARE * fabs(lost.step_seconds - lost.ideal_seconds);
    return lost;
}

bool is_training_study(const struct view *view)
{
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++)
        if (row->status == ROW_OK && !row_has_step(row))
            return false;
    return view_count(view, ROW_OK) > 0 && !json_member(view->json, "training");
}
