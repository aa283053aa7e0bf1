/* How well each workload scales, and where it stops. */
#include <math.h>

#include "pure/render/conclusions.h"
#include "pure/report/describe.h"
#include "pure/report/differences.h"
#include "pure/report/gpus.h"
#include "shared/base/text.h"

#define GOOD_SHARE 0.8        /* of the ideal rate */
#define IMPLAUSIBLE_SHARE 1.1 /* more hardware with the same work each cannot give this */

enum grade { GOOD, POOR, NOISY, IMPLAUSIBLE };

/* A result as a share of the ideal: its efficiency, or the bus bandwidth that a collective keeps.
 */
struct point {
    const struct row *row;
    double share;
    struct range range; /* the shares that its rounds and the baseline's allow */
    bool noisy;         /* it or its baseline is */
    enum grade grade;
};

static double share_of_ideal(const struct row *row)
{
    return row->collective ? row->by_scale.bandwidth_kept : row->by_scale.efficiency;
}

/* A result with more GPUs or cores than its baseline, which is in the same mode. */
static bool adds_hardware(const struct row *row)
{
    const struct row *base = row->by_scale.base;
    return base && row->devices > base->devices && share_of_ideal(row) > 0 &&
           row_in_mode(base, row->mode) && base->mps_percentage == row->mps_percentage;
}

static void key_of_workload(const struct row *row, char *key, size_t size)
{
    if (adds_hardware(row))
        write_workload_key(row, key, size);
}

static struct point point_of(const struct view *view, const struct row *row)
{
    const struct row *base = row->by_scale.base;
    const struct range own = row_range(row), theirs = row_range(base);
    const double share = share_of_ideal(row), scale = share * base->value / row->value;
    struct point point = {
        .row = row,
        .share = share,
        .range = {.low = scale * own.low / theirs.high, .high = scale * own.high / theirs.low}};
    point.noisy = fmax(row_variation(row), row_variation(base)) > LARGEST_QUIET_NOISE;
    /* Sharing a GPU, a smaller part that fits the cache, and more links can all pass the ideal. */
    const bool may_pass_ideal =
        (view->on_gpu && row->ranks > row->devices) || row->strong || row->collective;
    if (point.noisy && point.range.low < GOOD_SHARE && point.range.high >= GOOD_SHARE)
        point.grade = NOISY;
    else if (share > IMPLAUSIBLE_SHARE && !may_pass_ideal)
        point.grade = IMPLAUSIBLE;
    else
        point.grade = share >= GOOD_SHARE ? GOOD : POOR;
    return point;
}

/* "4 GPUs give 3.9 times the rate of 1 GPU (98% efficiency)". */
static struct description figures_of(const struct view *view, struct point point)
{
    const struct row *row = point.row, *base = row->by_scale.base;
    struct description out = describe_devices(view, row);
    if (row->collective)
        TEXT_ADD(out.text, " keep %.0f%% of the bus bandwidth of %s", 100 * point.share,
                 describe_devices(view, base).text);
    else
        TEXT_ADD(out.text, " give %.1f times the rate of %s (%.0f%% efficiency)",
                 row->value / base->value, describe_devices(view, base).text, 100 * point.share);
    return out;
}

/* The points that matter among one baseline's results. One that does not exist has no row. */
struct curve {
    struct point widest, last_good;
    struct point first_poor; /* after last_good */
    struct point dip;        /* the worst before last_good */
};

/* Rows come in order of ranks. Ranks that add no further hardware say nothing about scaling. */
static struct curve curve_of(const struct view *view, struct family family, const struct row *base)
{
    struct curve curve = {0};
    for (int i = 0; i < family.count; i++) {
        const struct row *row = family.rows[i];
        if (row->by_scale.base != base ||
            (curve.widest.row && row->devices <= curve.widest.row->devices))
            continue;
        curve.widest = point_of(view, row);
        if (curve.widest.grade == POOR && !curve.first_poor.row)
            curve.first_poor = curve.widest;
        if (curve.widest.grade != GOOD)
            continue;
        if (curve.first_poor.row && (!curve.dip.row || curve.first_poor.share < curve.dip.share))
            curve.dip = curve.first_poor;
        curve.last_good = curve.widest;
        curve.first_poor = (struct point){0};
    }
    return curve;
}

static void add_what_is_clear(const struct view *view, const struct curve *curve, char *text)
{
    const struct point widest = curve->widest, poor = curve->first_poor;
    if (widest.grade == GOOD) {
        text_append(text, SENTENCE_MAX, " scales well: %s.", figures_of(view, widest).text);
    } else if (curve->last_good.row) {
        text_append(text, SENTENCE_MAX, " scales well up to %s.",
                    describe_devices(view, curve->last_good.row).text);
        if (poor.row)
            text_append(text, SENTENCE_MAX, " Then it stops: %s.", figures_of(view, poor).text);
    } else {
        text_append(text, SENTENCE_MAX, " scales poorly: %s.", figures_of(view, poor).text);
    }
    if (widest.grade == POOR && widest.row != poor.row)
        text_append(text, SENTENCE_MAX,
                    widest.row->collective ? " %s keep %.0f%%." : " %s have %.0f%% efficiency.",
                    describe_devices(view, widest.row).text, 100 * widest.share);
    if (curve->dip.row)
        text_append(text, SENTENCE_MAX, " It dips to %.0f%% on %s.", 100 * curve->dip.share,
                    describe_devices(view, curve->dip.row).text);
}

static void add_what_is_unclear(const struct view *view, struct point point, char *text)
{
    text_append(text, SENTENCE_MAX, " too noisy to tell how it scales to %s",
                describe_devices(view, point.row).text);
    if (point.grade == IMPLAUSIBLE)
        text_append(text, SENTENCE_MAX,
                    ". More hardware cannot explain %.0f%% efficiency: something slowed the "
                    "smaller run.",
                    100 * point.share);
    else
        text_append(text, SENTENCE_MAX, " (anywhere from %.0f%% to %.0f%% %s).",
                    100 * point.range.low, 100 * point.range.high,
                    point.row->collective ? "of its bus bandwidth" : "efficiency");
}

static bool loss_may_be_noise(struct point point)
{
    return point.noisy && point.range.low < 1 && point.range.high >= 1;
}

static void conclude_workload(const struct view *view, struct family family,
                              struct conclusions *out)
{
    const struct row *base = largest_row(family)->by_scale.base;
    const struct curve curve = curve_of(view, family, base);
    const bool partly_clear = curve.last_good.row || curve.first_poor.row;
    if (!curve.widest.row)
        return;
    char text[SENTENCE_MAX];
    TEXT_SET(text, "%s", base->label);
    if (!row_in_mode(base, "multi"))
        TEXT_ADD(text, " in mode %s", describe_mode(base).text);
    if (partly_clear)
        add_what_is_clear(view, &curve, text);
    const bool unclear = curve.widest.grade == NOISY || curve.widest.grade == IMPLAUSIBLE;
    if (unclear) {
        TEXT_ADD(text, "%s", partly_clear ? " The machine was" : ": the machine was");
        add_what_is_unclear(view, curve.widest, text);
    }
    conclusions_add(out, TOPIC_SCALING, "%s", text);
    conclude_lost_time(view, curve.widest.row, unclear || loss_may_be_noise(curve.widest), out);
}

void conclude_scaling(const struct view *view, struct conclusions *out)
{
    struct families workloads = families_make(view, key_of_workload);
    for (int i = 0; i < workloads.count; i++)
        conclude_workload(view, workloads.items[i], out);

    int most_ranks = 0, most_devices = 0;
    bool swept = false;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        if (!row->by_scale.base || row->by_scale.base == row)
            continue;
        swept = true;
        /* Ranks on one GPU may have been put there on purpose. */
        if (!row_shares_one_gpu(row) && row->ranks > most_ranks)
            most_ranks = row->ranks;
        if (row->devices > most_devices)
            most_devices = row->devices;
    }
    const char *device = view->on_gpu ? "GPU" : "core";
    if (swept && most_devices == 1)
        conclusions_add(out, TOPIC_SCALING, "Not measured: this run used one %s.", device);
    else if (workloads.count && most_ranks > most_devices)
        conclusions_add(out, TOPIC_SCALING,
                        "This job has %d %ss, so its %d ranks have to share them.", most_devices,
                        device, most_ranks);
    families_free(&workloads);
}
