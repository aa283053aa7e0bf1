#include "report/conclusions.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/text.h"
#include "report/describe.h"

void conclusions_add(struct conclusions *conclusions, const char *topic, const char *format, ...)
{
    char text[2 * SENTENCE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    conclusions->items =
        grow_array(conclusions->items, conclusions->count, sizeof *conclusions->items);
    conclusions->items[conclusions->count++] = (struct conclusion){topic, duplicate(text)};
}

void conclusions_free(struct conclusions *conclusions)
{
    for (int i = 0; i < conclusions->count; i++)
        free(conclusions->items[i].text);
    free(conclusions->items);
    *conclusions = (struct conclusions){0};
}

static void conclude_gaps(const struct view *view, struct conclusions *out)
{
    int wrong = 0, lost = 0, measured = 0;
    for (const struct row *row = view->rows; row < view->rows + view->count; row++) {
        measured += row->ok;
        wrong += json_is(row->result, "status", "wrong");
        lost +=
            json_is(row->result, "status", "crashed") || json_is(row->result, "status", "timeout");
    }
    const char *rest = measured ? " What follows covers only the other results." : "";
    if (wrong)
        conclusions_add(out, "FAILED", "%d result%s gave wrong numbers.%s", wrong,
                        text_plural(wrong), lost ? "" : rest);
    if (lost)
        conclusions_add(out, "FAILED", "%d result%s crashed or hung.%s", lost, text_plural(lost),
                        rest);
    if (json_is(view->report, "status", "incomplete") && measured)
        conclusions_add(out, "Partial",
                        "The run did not finish. What follows covers only the %d result%s that it "
                        "took.",
                        measured, text_plural(measured));
}

static void conclude_noise(const struct view *view, struct conclusions *out)
{
    const struct row *worst = NULL;
    int noisy = 0, measured = 0;
    double most = 0;
    for (const struct row *row = view->rows; row < view->rows + view->count; row++) {
        const double unsteadiness = row->ok ? row_unsteadiness(row) : 0;
        measured += row->ok;
        noisy += unsteadiness > LARGEST_QUIET_NOISE;
        if (unsteadiness > most) {
            most = unsteadiness;
            worst = row;
        }
    }
    if (noisy && worst)
        conclusions_add(out, "Noise",
                        "%s%d of %d result%s varied by more than %.0f%% between rounds (the worst: "
                        "%s, by %.0f%%). For firmer answers, stop other work or raise --time.",
                        4 * noisy >= measured ? "The machine was noisy: " : "", noisy, measured,
                        text_plural(measured), 100 * LARGEST_QUIET_NOISE,
                        result_label(worst->result), 100 * most);
}

struct conclusions conclusions_draw(const struct view *view)
{
    struct conclusions out = {0};
    if (json_member(view->report, "acceptance"))
        return out;
    conclude_gaps(view, &out);
    conclude_noise(view, &out);
    conclude_scaling(view, &out);
    conclude_modes(view, &out);
    conclude_mps(view, &out);
    conclude_limits(view, &out);
    conclude_slow_parts(view, &out);
    return out;
}
