/* Ratios between results that differ in one thing: rank count, mode, streams, or company. */
#include <string.h>

#include "rank/record/json.h"
#include "shared/base/statistics.h"

enum axis { AXIS_RANKS, AXIS_MODE, AXIS_STREAMS, AXIS_LINKS };

struct point {
    const struct measurement *m;
    const struct result *result;
};

static double value_of(struct point point)
{
    return median(point.result->samples, point.result->sample_count);
}

static bool same_mode(const struct measurement *a, const struct measurement *b)
{
    return a->mode == b->mode && a->mps_thread_percentage == b->mps_thread_percentage;
}

/* Ways to share a GPU compete with each other, so their gains need one baseline. Against its own
 * throttled single rank, the tightest MPS limit would seem to gain the most. */
static bool wants_common_baseline(const struct measurement *m)
{
    return m->layout->backend == BACKEND_CUDA && m->usage.most_on_device > 1 &&
           (m->usage.devices == 1 || m->mps_thread_percentage) && !measurement_is_collective(m);
}

/* Whether b could stand as a's baseline. No ratio crosses transports. */
static bool comparable(const struct measurement *a, const struct measurement *b, enum axis axis)
{
    const bool has_nobody_to_sum_with =
        workload_at(b->workload)->teamwork == WORKS_AND_SUMS && b->lanes == 1;
    if (a->workload != b->workload || a->dtype != b->dtype ||
        (a->transport != b->transport && !has_nobody_to_sum_with) ||
        memcmp(&a->extent, &b->extent, sizeof a->extent) != 0)
        return false;
    if (a->grouping || b->grouping || a->collective.op != b->collective.op ||
        a->collective.in_place != b->collective.in_place)
        return false;
    bool same_lanes = a->lanes == b->lanes && a->layout == b->layout;
    if (a->alone || b->alone != (axis == AXIS_LINKS))
        return false;
    switch (axis) {
    case AXIS_LINKS:
        return same_lanes && same_mode(a, b) && a->streams == b->streams &&
               a->usage.most_on_device == 1;
    case AXIS_RANKS:
        return a->streams == b->streams &&
               (same_mode(a, b) || b->mode == MODE_MULTI || wants_common_baseline(a)) &&
               (same_lanes ? same_mode(a, b) : b->lanes < a->lanes) &&
               b->usage.devices <= a->usage.devices && (a->layout->packed || !b->layout->packed);
    case AXIS_MODE: /* host MPI runs in the ranks, whatever the workers' mode */
        return same_lanes && a->streams == b->streams && a->mode != MODE_MULTI &&
               b->mode == MODE_MULTI && !measurement_runs_in_ranks(a);
    default:
        return same_lanes && same_mode(a, b) && b->streams < a->streams;
    }
}

/* Lowest for multi, then single, then MPS from no limit to the tightest. */
static int mode_order(const struct measurement *m)
{
    return 100 * (int)m->mode + (m->mps_thread_percentage ? 100 - m->mps_thread_percentage : 0);
}

/* The fewest ranks or streams. Of several, that in the same mode, or for ranks that share a GPU,
 * the first in mode_order. */
static struct point find_baseline(const struct record *record, const struct measurement *m,
                                  enum axis axis)
{
    struct point best = {0};
    for (int i = 0; i < record->plan->count; i++) {
        const struct measurement *b = &record->plan->items[i];
        if (record->results[i].status != RESULT_OK || !comparable(m, b, axis))
            continue;
        int order = !best.m ? -1 : b->lanes + b->streams - best.m->lanes - best.m->streams;
        if (order == 0 && axis == AXIS_RANKS && wants_common_baseline(m))
            order = mode_order(b) - mode_order(best.m);
        else if (order == 0 && same_mode(m, b))
            order = -1;
        if (order < 0)
            best = (struct point){.m = b, .result = &record->results[i]};
    }
    return best;
}

static cJSON *add_entry(cJSON *list, const struct plan *plan, struct point point, struct point base)
{
    char id[ID_MAX];
    cJSON *out = json_add_object(list, NULL);
    measurement_id(plan, point.m, id);
    json_add_text(out, "id", id);
    measurement_id(plan, base.m, id);
    json_add_text(out, "baseline", id);
    json_add_text(out, "workload", workload_catalog[point.m->workload].name);
    json_add_text(out, "mode", mode_names[point.m->mode]);
    json_add_count(out, "ranks", point.m->lanes);
    json_add_count(out, "gpus",
                   point.m->layout->backend == BACKEND_CUDA ? point.m->usage.devices : 0);
    json_add_count(out, "streams", point.m->streams);
    return out;
}

static void add_scaling(cJSON *out, struct point point, struct point base)
{
    const struct usage now = point.m->usage, then = base.m->usage;
    const bool collective = measurement_is_collective(point.m);
    const double ratio = value_of(point) / value_of(base);
    const double hardware = point.m->layout->backend == BACKEND_CUDA
                                ? (double)now.devices / then.devices
                                : (double)now.cores / then.cores;
    const bool spills_differ =
        measurement_task(point.m, 0).spilled != measurement_task(base.m, 0).spilled;
    const bool only_shares = point.m != base.m && hardware == 1;
    json_add_figure(out, "speedup", collective ? NAN : ratio);
    json_add_figure(out, "efficiency",
                    collective || only_shares || spills_differ ? NAN : ratio / hardware);
    json_add_figure(out, "gain", !collective && only_shares ? ratio : NAN);
    json_add_figure(out, "bandwidth_kept", collective ? ratio : NAN);
}

static struct series series_of(const struct result *result)
{
    return (struct series){
        .samples = result->samples, .count = result->sample_count, .rounds = result->rounds};
}

static void add_verdict(cJSON *out, struct point point, struct point base)
{
    static const char *const verdicts[] = {[DIFFERENCE_FASTER] = "faster",
                                           [DIFFERENCE_SLOWER] = "slower",
                                           [DIFFERENCE_NONE] = "same",
                                           [DIFFERENCE_TOO_NOISY] = "unresolved",
                                           [DIFFERENCE_TOO_SHORT] = "unresolved"};
    const double ratio = value_of(point) / value_of(base);
    const double noise = noise_between(series_of(base.result), series_of(point.result));
    const double window =
        fmin(point.result->shortest_window_seconds, base.result->shortest_window_seconds);
    json_add_figure(out, "ratio", ratio);
    json_add_figure(out, "noise", noise);
    json_add_text(out, "verdict", verdicts[difference_judge(ratio, noise, window).kind]);
}

/* What each GPU keeps of its own copy rate when all copy at once. */
static void add_link(cJSON *out, struct point point, struct point base)
{
    cJSON *lanes = cJSON_AddArrayToObject(out, "per_rank");
    double sum = 0;
    for (int i = 0; i < point.m->lanes; i++) {
        const double kept =
            total_rate(point.result->lanes[i].timed) / total_rate(base.result->lanes[i].timed);
        json_add_figure(report_add_lane(lanes, &point.m->layout->lanes[i]), "kept", kept);
        sum += kept;
    }
    /* Not the ratio of the two results, which a GPU that is always slow would pull down. */
    json_add_figure(out, "kept", sum / point.m->lanes);
}

void report_add_comparisons(cJSON *report, const struct record *record)
{
    static const char *const keys[] = {"scaling", "modes", "streams", "links"};
    static void (*const adders[])(cJSON *, struct point, struct point) = {add_scaling, add_verdict,
                                                                          add_verdict, add_link};
    const struct plan *plan = record->plan;
    for (enum axis axis = AXIS_RANKS; axis <= AXIS_LINKS; axis++) {
        cJSON *list = cJSON_AddArrayToObject(report, keys[axis]);
        for (int i = 0; i < plan->count; i++) {
            const struct point point = {.m = &plan->items[i], .result = &record->results[i]};
            if (point.result->status != RESULT_OK)
                continue;
            const struct point base = find_baseline(record, point.m, axis);
            if (base.m)
                adders[axis](add_entry(list, plan, point, base), point, base);
        }
    }
}
