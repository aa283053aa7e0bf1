/* GPUs that were held back, or that lost speed under sustained load. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/floors.h"
#include "pure/judge/accept/judge.h"
#include "pure/report/gpus.h"
#include "shared/base/statistics.h"

#define POWER_ALLOWANCE 0.1

const char *harmful_throttle(const struct figure *figure)
{
    static const char *const reasons[] = {"hardware_thermal", "power_brake", "thermal",
                                          "hardware_slowdown"};
    for (int i = 0; i < COUNT_OF(reasons); i++)
        if (lane_throttled_by(figure->lane, reasons[i]))
            return reasons[i];
    return NULL;
}

double power_allowance(const struct figure *figure)
{
    const bool computes = figure->kind.test == TEST_MATMUL || figure->kind.test == TEST_BURN;
    return computes && lane_throttled_by(figure->lane, "power_cap") && !harmful_throttle(figure) &&
                   !power_is_lowered(figure->device)
               ? POWER_ALLOWANCE
               : 0;
}

/* The best that it still reached in the last quarter, against the first quarter's median. */
static void judge_decay(struct fleet *fleet, const struct figure *f)
{
    const cJSON *history = json_member(f->lane, "history"), *item = NULL;
    double *rates = allocate((size_t)cJSON_GetArraySize(history), sizeof *rates), late = 0;
    int count = 0;
    cJSON_ArrayForEach (item, history)
        if (cJSON_IsNumber(item) && item->valuedouble > 0)
            rates[count++] = item->valuedouble;
    const int quarter = count / 4 > 2 ? count / 4 : 2;
    for (int i = count - quarter; count >= HISTORY_LEAST && i < count; i++)
        late = fmax(late, rates[i]);
    const double early = count >= HISTORY_LEAST ? median(rates, quarter) : NAN;
    free(rates);
    const char *unit = tests[f->kind.test].unit;
    if (late < early * (1 - outlier_margin(fleet) - power_allowance(f)))
        fleet_problem(
            fleet, f->node,
            (struct problem){GRADE_FAIL, f->kind.test, "decay", f->device, unit, late, early},
            "under sustained load %s fell by %.0f%%, from %.6g to %.6g %s, at up to %d C. Check "
            "its "
            "cooling.",
            json_text(f->result, "label"), 100 * (1 - late / early), early, late, unit,
            json_int(json_member(f->lane, "telemetry"), "celsius"));
}

/* One event is a warning: a check that fails for a moment's heat gets switched off. */
static void judge_throttling(struct fleet *fleet, const struct figure *f, int times)
{
    const cJSON *state = json_member(f->lane, "telemetry");
    fleet_problem(fleet, f->node,
                  (struct problem){times > 1 ? GRADE_FAIL : GRADE_WARNING, f->kind.test,
                                   "throttled", f->device},
                  "its clocks were held down (%s) in %s, to %d MHz at %d C; expected no limit but "
                  "that of power. Check its cooling and power supply.",
                  harmful_throttle(f), times > 1 ? "several measurements" : "one measurement",
                  json_int(state, "sm_mhz"), json_int(state, "celsius"));
}

void judge_clocks(struct fleet *fleet)
{
    for (int i = 0; i < fleet->figure_count; i++) {
        const struct figure *f = &fleet->figures[i];
        if (f->device && harmful_throttle(f))
            f->device->throttlings++;
    }
    for (int i = 0; i < fleet->figure_count; i++) {
        const struct figure *f = &fleet->figures[i];
        if (f->device && f->device->throttlings && harmful_throttle(f)) {
            judge_throttling(fleet, f, f->device->throttlings);
            f->device->throttlings = 0;
        }
        if (f->kind.test == TEST_BURN && f->node->on_gpu)
            judge_decay(fleet, f);
    }
}
