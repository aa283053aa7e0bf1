#include "pure/render/conclusions.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "pure/report/describe.h"
#include "pure/report/differences.h"
#include "pure/report/lost_time.h"
#include "shared/base/causes.h"
#include "shared/base/text.h"

void conclusions_add(struct conclusions *conclusions, const char *topic, const char *format, ...)
{
    char text[2 * SENTENCE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    conclusions->items =
        grow_array(conclusions->items, conclusions->count, sizeof *conclusions->items);
    conclusions->items[conclusions->count++] =
        (struct conclusion){.topic = topic, .text = duplicate(text)};
}

void conclusions_free(struct conclusions *conclusions)
{
    for (int i = 0; i < conclusions->count; i++) {
        free(conclusions->items[i].text);
        free(conclusions->items[i].command);
    }
    free(conclusions->items);
    *conclusions = (struct conclusions){0};
}

/* CAUSE_NONE if its ranks failed in different ways. */
static enum cause only_cause(const struct row *row)
{
    for (const struct view_blamed *b = row->blamed; b < row->blamed + row->blamed_count; b++)
        if (b->failure.cause && b->failure.cause != row->failure.cause)
            return CAUSE_NONE;
    return row->failure.cause;
}

/* Counts the wrong results, or the other failed ones, and names the first rank that is blamed. */
static void conclude_failures(const struct view *view, bool wrong, struct conclusions *out)
{
    char where[256] = "", excuse[SENTENCE_MAX] = "";
    enum cause shared = CAUSE_NONE;
    int count = 0;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        if (!row_failed(row) || (row->status == ROW_WRONG) != wrong)
            continue;
        if (!where[0] && row->blamed_count > 0)
            TEXT_SET(where, ", first on rank %d on %s", row->blamed[0].rank, row->blamed[0].host);
        if (count == 0)
            shared = only_cause(row);
        else if (only_cause(row) != shared)
            shared = CAUSE_NONE;
        count++;
    }
    if (shared && !cause_is_nodes_fault(shared))
        TEXT_SET(excuse, " This does not show a hardware fault: %s.", causes[shared].meaning);
    if (count)
        conclusions_add(out, "FAILED", "%d result%s %s%s.%s", count, text_plural(count),
                        wrong ? "gave wrong numbers" : "crashed or hung", where, excuse);
}

static void conclude_gaps(const struct view *view, struct conclusions *out)
{
    const int measured = view_count(view, ROW_OK);
    conclude_failures(view, true, out);
    conclude_failures(view, false, out);
    const bool incomplete = view->status == REPORT_INCOMPLETE;
    if (measured && (out->count || incomplete))
        conclusions_add(out, "Partial",
                        "%sWhat follows covers only the %d result%s that %s measured.",
                        incomplete ? "The run did not finish. " : "", measured,
                        text_plural(measured), measured == 1 ? "was" : "were");
}

static void conclude_noise(const struct view *view, const char *advice, struct conclusions *out)
{
    const struct row *worst = NULL;
    int noisy = 0, measured = 0;
    double most = 0;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        const double variation = row->status == ROW_OK ? row_variation(row) : 0;
        measured += row->status == ROW_OK;
        noisy += variation > LARGEST_QUIET_NOISE;
        if (variation > most) {
            most = variation;
            worst = row;
        }
    }
    if (noisy && worst)
        conclusions_add(out, "Noise",
                        "%s%d of %d result%s varied by more than %.0f%% between rounds (the worst: "
                        "%s, by %.0f%%).%s",
                        4 * noisy >= measured ? "The machine was noisy: " : "", noisy, measured,
                        text_plural(measured), 100 * LARGEST_QUIET_NOISE,
                        row_is_program(worst) ? describe_setting(worst).text : worst->label,
                        100 * most, advice);
}

static void conclude_short_run(const struct view *view, struct conclusions *out)
{
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        if (row->by_mode.base && row_difference(row, row->by_mode).kind == DIFFERENCE_TOO_SHORT) {
            conclusions_add(out, "Time",
                            "Modes are judged only in a whole run with a --time of 0.6 or more.");
            return;
        }
    }
}

static void conclude_reliability(const struct view *view, struct conclusions *out)
{
    conclude_noise(view, " For firmer answers, stop other work or raise --time.", out);
    conclude_short_run(view, out);
}

static bool scales_training(const struct view *view)
{
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++)
        if (row_has_lost_time(row))
            return true;
    return false;
}

static void conclude_remarks(const struct view *view, struct conclusions *out)
{
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++)
        if (row->status == ROW_OK && *row->remark)
            conclusions_add(out, "Remark", "%s: %s", describe_result(row).text, row->remark);
}

static bool has_topic(const struct conclusions *conclusions, const char *topic)
{
    for (int i = 0; i < conclusions->count; i++)
        if (strcmp(conclusions->items[i].topic, topic) == 0)
            return true;
    return false;
}

/* A log does not say whose fault a failure is, and only accept weighs slow nodes and pairs. */
static void conclude_imported(const struct view *view, struct conclusions *out)
{
    const char *noun = view->row_count && view->rows->collective ? "run" : "benchmark";
    const int wrong = view_count(view, ROW_WRONG), crashed = view_count(view, ROW_CRASHED);
    const int cut = view_count(view, ROW_TIMEOUT);
    if (wrong)
        conclusions_add(out, "FAILED", "%d %s%s gave wrong numbers.", wrong, noun,
                        text_plural(wrong));
    if (crashed)
        conclusions_add(out, "FAILED", "%d %s%s ended with an error.", crashed, noun,
                        text_plural(crashed));
    if (cut)
        conclusions_add(out, "FAILED", "%d %s%s did not finish.", cut, noun, text_plural(cut));
    conclude_noise(view, "", out);
    if (view->row_count && view->rows->collective)
        conclusions_add(out, "Next",
                        "For a verdict on each node, give this report to gpubench accept.");
}

struct conclusions conclusions_draw(const struct view *view)
{
    struct conclusions out = {0};
    if (json_member(view->json, "acceptance"))
        return out;
    if (view->imported) {
        conclude_imported(view, &out);
        return out;
    }
    conclude_gaps(view, &out);
    const bool study = is_training_study(view); /* it opens with its answer */
    if (!study)
        conclude_reliability(view, &out);
    else if (!scales_training(view))
        conclude_training_rate(view, &out);
    struct conclusions slow = {0};
    conclude_slow_parts(view, &slow);
    conclude_scaling(view, &out);
    /* A study has measured how much of the lost time is spent waiting. */
    if (!study && has_topic(&out, TOPIC_SCALING) && has_topic(&slow, TOPIC_SLOW))
        conclusions_add(&out, TOPIC_SCALING,
                        "These figures are set by the slow parts named below, since all ranks wait "
                        "for the slowest. Fix those and measure again.");
    if (study)
        conclude_reliability(view, &out);
    conclude_modes(view, &out);
    conclude_mps(view, &out);
    conclude_limits(view, &out);
    conclude_attention(view, &out);
    conclude_remarks(view, &out);
    conclude_program(view, &out);
    for (int i = 0; i < slow.count; i++)
        conclusions_add(&out, slow.items[i].topic, "%s", slow.items[i].text);
    conclusions_free(&slow);
    return out;
}
