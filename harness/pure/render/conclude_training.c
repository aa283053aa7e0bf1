/* How fast training is on more GPUs or cores, and where the lost time goes. */
#include <math.h>

#include "pure/render/conclusions.h"
#include "pure/render/training_words.h"
#include "pure/report/lost_time.h"
#include "shared/base/text.h"

static const char *const losses[] = {[LOST_COMPUTE] = "to more compute per rank",
                                     [LOST_COMMUNICATION] =
                                         "to communication that computing does not hide",
                                     [LOST_WAITING] = "to waiting for a slower rank",
                                     [LOST_UNEXPLAINED] = "unexplained"};
static const char *const gains[] = {[LOST_COMPUTE] = "from less compute per rank",
                                    [LOST_COMMUNICATION] = "from less communication",
                                    [LOST_WAITING] = "from less waiting",
                                    [LOST_UNEXPLAINED] = "unexplained"};

/* Anything less would be shown as zero. */
static double least_seconds_shown(double step_seconds)
{
    return 0.5e-3 * pow(10, -step_decimals(step_seconds));
}

static void conclude_rates(const struct view *view, const struct row *row, struct conclusions *out)
{
    const struct row *base = row->by_scale.base;
    const int batch = json_int(row->json, "batch"), share = batch / (row->ranks ? row->ranks : 1);
    char work[128];
    if (batch == json_int(base->json, "batch"))
        TEXT_SET(work, "strong scaling: the ranks divide a batch of %d sequences", batch);
    else
        TEXT_SET(work, "weak scaling: each rank takes %d sequence%s", share, text_plural(share));
    conclusions_add(out, TOPIC_SCALING, "It trains %s on %s, and %s on %s (%s).",
                    describe_figure(row->value, row->unit).text, describe_devices(view, row).text,
                    describe_figure(base->value, base->unit).text,
                    describe_devices(view, base).text, work);
}

/* The part that costs the most time (sign 1) or saves the most (-1). */
static int largest_part(struct lost_time lost, int sign)
{
    int most = 0;
    for (int part = 1; part < LOST_PARTS; part++)
        if (sign * lost.seconds[part] > sign * lost.seconds[most])
            most = part;
    return most;
}

/* Lists the parts that cost time (sign 1) or save it (-1), largest first. */
static void add_parts(struct lost_time lost, int sign, const char *lead, char *text)
{
    int count = 0;
    for (; count < LOST_PARTS; count++) {
        const int most = largest_part(lost, sign);
        const double seconds = sign * lost.seconds[most];
        if (seconds < least_seconds_shown(lost.step_seconds))
            break;
        text_append(text, SENTENCE_MAX, "%s %s ms %s", count ? "," : lead,
                    describe_milliseconds(seconds, lost.step_seconds).text,
                    sign > 0 ? losses[most] : gains[most]);
        lost.seconds[most] = 0;
    }
    if (count || sign > 0)
        text_append(text, SENTENCE_MAX, ".");
}

static void add_doubts(const struct view *view, struct lost_time lost, char *text)
{
    if (lost.shared)
        text_append(text, SENTENCE_MAX,
                    " These ranks share %s, and a wait for a turn on one can count as any of "
                    "these parts.",
                    view->on_gpu ? "GPUs" : "cores");
    if (lost.noisy)
        text_append(text, SENTENCE_MAX, " The split is rough: rounds varied by up to %.0f%%.",
                    100 * lost.variation);
    else if (lost.much_unexplained)
        text_append(text, SENTENCE_MAX, " With so much unexplained, the split is rough.");
}

static void conclude_split(const struct view *view, const struct row *row, struct conclusions *out)
{
    const struct lost_time lost = lost_time_of(row);
    const double step = lost.step_seconds, total = step - lost.ideal_seconds;
    char text[SENTENCE_MAX];
    TEXT_SET(text, "A step on %s takes %s ms. Perfect scaling would take %s ms",
             describe_devices(view, row).text, describe_milliseconds(step, step).text,
             describe_milliseconds(lost.ideal_seconds, step).text);
    if (total < least_seconds_shown(step)) {
        conclusions_add(out, TOPIC_SCALING, "%s, so no time is lost.", text);
        return;
    }
    TEXT_ADD(text, ", so %s ms is lost", describe_milliseconds(total, step).text);
    add_parts(lost, 1, ":", text);
    add_parts(lost, -1, " Against that, it gains", text);
    add_doubts(view, lost, text);
    conclusions_add(out, TOPIC_SCALING, "%s", text);
}

static void set_headline(const struct view *view, const struct row *row, struct conclusions *out)
{
    TEXT_SET(out->headline, "%s runs at %s on %s", row->label,
             describe_figure(row->value, row->unit).text, describe_devices(view, row).text);
    if (!row_in_mode(row, "multi"))
        TEXT_ADD(out->headline, " in mode %s", describe_mode(row).text);
}

/* It names the largest loss only if nothing casts doubt on the split. */
static void add_scaling_to_headline(const struct row *row, struct conclusions *out)
{
    const struct lost_time lost = lost_time_of(row);
    const int most = largest_part(lost, 1);
    TEXT_ADD(out->headline, ", with %.0f%% efficiency",
             100 * lost.ideal_seconds / lost.step_seconds);
    if (!lost.shared && !lost.noisy && !lost.much_unexplained && most != LOST_UNEXPLAINED &&
        lost.step_seconds - lost.ideal_seconds >= least_seconds_shown(lost.step_seconds))
        TEXT_ADD(out->headline, "; the largest loss is %s", losses[most]);
}

void conclude_lost_time(const struct view *view, const struct row *row, bool too_noisy,
                        struct conclusions *out)
{
    if (!row_has_lost_time(row))
        return;
    if (!*out->headline && is_training_study(view)) {
        set_headline(view, row, out);
        if (too_noisy)
            TEXT_ADD(out->headline, "; the run was too noisy to tell what it loses in scaling");
        else
            add_scaling_to_headline(row, out);
    }
    conclude_rates(view, row, out);
    if (too_noisy) {
        conclusions_add(out, TOPIC_SCALING,
                        "With this much noise, the run cannot tell where time is lost.");
        return;
    }
    conclude_split(view, row, out);
    if (*describe_straggler(row).text)
        conclusions_add(out, TOPIC_SCALING, "%s", describe_straggler_fully(row).text);
}

void conclude_training_rate(const struct view *view, struct conclusions *out)
{
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        if (row->status != ROW_OK)
            continue;
        set_headline(view, row, out);
        conclusions_add(out, "Rate", "%s runs at %s on %s, in mode %s.", row->label,
                        describe_figure(row->value, row->unit).text,
                        describe_devices(view, row).text, describe_mode(row).text);
        return;
    }
}
