#include "pure/render/training_page.h"

#include <math.h>
#include <stdlib.h>

#include "pure/render/report_tables.h"
#include "pure/render/training_words.h"
#include "pure/report/families.h"
#include "pure/report/lost_time.h"
#include "pure/report/training.h"
#include "shared/base/text.h"

enum { LOSS_ROWS = 30, EVALUATION_ROWS = 2000 };

static void put_losses(struct loss_curve curve, struct document *d)
{
    static const struct table_column each[] = {{"step"}, {"loss"}, {0}};
    static const struct table_column thinned[] = {{"steps"},   {"mean loss"},       {"lowest"},
                                                  {"highest"}, {"NaN or infinite"}, {0}};
    const long long width = loss_span_width(curve.count, LOSS_ROWS);
    if (curve.count == 0)
        return;
    document_heading(d, "Training loss");
    if (width > 1)
        document_text(d, "A row sums up as many as %lld steps. The CSV has every step.", width);
    document_table(d, width > 1 ? thinned : each);
    struct loss_span span;
    for (int i = 0; i < curve.count; i += span.count) {
        span = loss_span_at(curve, i, width);
        if (span.count > 1)
            document_cell(d, "%lld-%lld", span.first_step, span.last_step);
        else
            document_cell(d, "%lld", span.first_step);
        document_cell(d, "%s", describe_loss(span.mean).text);
        if (width == 1)
            continue;
        document_cell(d, "%s", isnan(span.mean) ? "" : describe_loss(span.lowest).text);
        document_cell(d, "%s", isnan(span.mean) ? "" : describe_loss(span.highest).text);
        if (span.missing)
            document_cell(d, "%d step%s", span.missing, text_plural(span.missing));
        else
            document_cell(d, "%s", "");
    }
}

static void put_evaluations(struct loss_curve curve, struct document *d)
{
    static const struct table_column columns[] = {{"after step"}, {"evaluation loss"}, {0}};
    const long long every = loss_span_width(curve.count - 1, EVALUATION_ROWS);
    if (curve.count == 0)
        return;
    document_heading(d, "Evaluations");
    if (every > 1)
        document_text(d,
                      "This is one in %lld of the %d evaluations, and the last. The CSV has all.",
                      every, curve.count);
    document_table(d, columns);
    for (int i = 0; i < curve.count; i++) {
        if (i % every != 0 && i != curve.count - 1)
            continue;
        document_cell(d, "%lld", curve.points[i].step);
        document_cell(d, "%s", describe_loss(curve.points[i].loss).text);
    }
}

static void put_curves(const cJSON *training, struct document *d)
{
    const struct loss_curve losses = training_losses(training);
    const struct loss_curve evaluations = training_evaluations(training);
    put_evaluations(evaluations, d);
    put_losses(losses, d);
    free(losses.points);
    free(evaluations.points);
}

static void put_setting(const struct row *row, struct document *d)
{
    document_cell(d, "%s", describe_mode(row).text);
    document_cell(d, "%d", row->ranks);
    document_cell(d, "%d", row->devices);
    document_cell(d, "%d", json_int(row->json, "batch"));
    document_figure(d, row->value);
}

static struct description doubts_about(const struct view *view, struct lost_time lost)
{
    struct description out = {""};
    if (lost.shared)
        TEXT_SET(out.text, "ranks share %s", devices_title(view));
    if (lost.noisy)
        TEXT_ADD(out.text, "%snoisy", *out.text ? ", " : "");
    if (lost.much_unexplained)
        TEXT_ADD(out.text, "%smuch is unexplained", *out.text ? ", " : "");
    return out;
}

static void put_lost_time(const struct view *view, struct family model, struct document *d)
{
    const struct table_column columns[] = {{"mode", TABLE_TEXT},
                                           {"ranks"},
                                           {devices_title(view)},
                                           {"batch"},
                                           {"tokens/s"},
                                           {"efficiency"},
                                           {"step"},
                                           {"ideal"},
                                           {"more compute"},
                                           {"communication"},
                                           {"waiting"},
                                           {"unexplained"},
                                           {"rough, because", TABLE_TEXT},
                                           {0}};
    int count = 0;
    for (int i = 0; i < model.count; i++) {
        const struct row *row = model.rows[i];
        if (!row_has_lost_time(row))
            continue;
        if (count++ == 0) {
            document_heading(d, "Where does %s lose time as it scales?", row->label);
            document_text(d, "Times are in ms. The ideal is a step at 100%% efficiency. The four "
                             "times after it add up to what the real step takes beyond that.");
            document_table(d, columns);
        }
        const struct lost_time lost = lost_time_of(row);
        const double step = lost.step_seconds;
        put_setting(row, d);
        document_cell(d, "%.0f%%", 100 * lost.ideal_seconds / step);
        document_cell(d, "%s", describe_milliseconds(step, step).text);
        document_cell(d, "%s", describe_milliseconds(lost.ideal_seconds, step).text);
        for (int part = 0; part < LOST_PARTS; part++)
            document_cell(d, "%s", describe_milliseconds(lost.seconds[part], step).text);
        document_cell(d, "%s", doubts_about(view, lost).text);
    }
    document_end_block(d);
}

static void put_steps(const struct view *view, struct family model, struct document *d)
{
    const struct table_column columns[] = {{"mode", TABLE_TEXT},
                                           {"ranks"},
                                           {devices_title(view)},
                                           {"batch"},
                                           {"tokens/s"},
                                           {"compute"},
                                           {"communication"},
                                           {"waiting"},
                                           {"straggler", TABLE_LABEL},
                                           {0}};
    document_heading(d, "Where does a step of %s go?", model.rows[0]->label);
    document_text(d, "Times are in ms, as means over the ranks and steps. The rate is a median, so "
                     "in a noisy run they do not add up to its step. Communication is the part "
                     "that computing does not hide.");
    document_table(d, columns);
    for (int i = 0; i < model.count; i++) {
        put_setting(model.rows[i], d);
        for (int part = 0; part < LOST_UNEXPLAINED; part++)
            document_cell(d, "%.2f", 1e3 * step_part_seconds(model.rows[i], part));
        document_cell(d, "%s", describe_straggler(model.rows[i]).text);
    }
    document_end_block(d);
}

static void key_of_model(const struct row *row, char *key, size_t size)
{
    if (row_has_step(row))
        text_format(key, size, "%s", row->label);
}

void training_page(const struct view *view, enum format format, FILE *out)
{
    if (json_member(view->json, "acceptance"))
        return;
    const cJSON *training = json_member(view->json, "training");
    struct families models = families_make(view, key_of_model);
    if (training || models.count) {
        struct document d = document_open(format, out);
        training_sample(training, &d);
        for (int i = 0; i < models.count; i++) {
            put_lost_time(view, models.items[i], &d);
            put_steps(view, models.items[i], &d);
        }
        if (format == FORMAT_MARKDOWN) /* HTML has a chart */
            put_curves(training, &d);
        document_close(&d);
    }
    families_free(&models);
}
