#include "pure/render/loss_chart.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "pure/render/chart.h"
#include "pure/render/sheet_formats.h"
#include "pure/report/describe.h"
#include "pure/report/training.h"
#include "shared/base/text.h"

enum { WIDTH = 960, HEIGHT = 300, X_TICKS = 10 };
static const struct plot_area area = {.left = 52, .right = 936, .top = 14, .bottom = 266};
/* These bound the page's size. A line with few points shows each as a dot. */
enum { RUNS_SHOWN = 24, SPANS_MAX = 400, FEW_POINTS = 40 };

struct trained {
    const char *path;
    const cJSON *training;
    struct loss_curve losses, evaluations;
    bool drawn;
};

struct chart {
    const struct trained *runs[RUNS_SHOWN]; /* oldest first */
    int count;
    bool names_runs;
    long long first_step, last_step;
    double least, most; /* NaN if no loss is finite */
    bool has_missing;
    long long width; /* the steps that a point stands for, in a curve that has too many */
    bool thinned;
    struct axis x, y;
};

static void take_in(struct chart *chart, struct loss_curve curve)
{
    for (const struct loss_point *p = curve.points; p < curve.points + curve.count; p++) {
        if (p->step < chart->first_step)
            chart->first_step = p->step;
        if (p->step > chart->last_step)
            chart->last_step = p->step;
        chart->least = fmin(chart->least, p->loss);
        chart->most = fmax(chart->most, p->loss);
        chart->has_missing |= isnan(p->loss);
    }
    chart->thinned |= curve.count > SPANS_MAX;
}

static long long width_for(const struct chart *chart, struct loss_curve curve)
{
    return curve.count > SPANS_MAX ? chart->width : 1;
}

static double x_of(const struct chart *chart, struct loss_span span)
{
    return axis_place(&chart->x, (double)(span.first_step + span.last_step) / 2);
}

static struct axis draw_step_axis(const struct chart *chart, FILE *out)
{
    long long low = chart->first_step - (chart->first_step > 0), high = chart->last_step;
    if (high == low)
        high++;
    const struct axis x = {
        .low = (double)low, .high = (double)high, .from = area.left, .to = area.right};
    const long long every = loss_span_width(high - low, X_TICKS);
    for (long long step = (low + every - 1) / every * every; step <= high; step += every) {
        char label[32];
        TEXT_SET(label, "%lld", step);
        put_svg_text(out, axis_place(&x, (double)step), area.bottom + 16, "middle", label);
    }
    put_svg_text(out, (area.left + area.right) / 2.0, HEIGHT - 2, "middle", "step");
    return x;
}

static void put_tip(const char *series, struct loss_span span, FILE *out)
{
    fprintf(out, "<title>%s, ", series);
    if (span.count > 1)
        fprintf(out, "steps %lld-%lld: ", span.first_step, span.last_step);
    else
        fprintf(out, "step %lld: ", span.first_step);
    if (span.count > 1 && span.missing)
        fprintf(out, "%d NaN or infinite", span.missing);
    else
        fprintf(out, "%s%s", span.count > 1 ? "mean " : "", describe_loss(span.mean).text);
    fputs("</title>", out);
}

/* Spans that all have a mean. */
static void draw_stretch(const struct chart *chart, const struct loss_span *spans, int count,
                         bool evaluation, FILE *out)
{
    bool thinned = false;
    for (int i = 0; i < count; i++)
        thinned |= spans[i].count > 1;
    if (thinned) {
        fputs("<polygon opacity=\".2\" points=\"", out);
        for (int i = 0; i < count; i++)
            fprintf(out, "%.1f,%.1f ", x_of(chart, spans[i]),
                    axis_place(&chart->y, spans[i].highest));
        for (int i = count - 1; i >= 0; i--)
            fprintf(out, "%.1f,%.1f ", x_of(chart, spans[i]),
                    axis_place(&chart->y, spans[i].lowest));
        fputs("\"/>\n", out);
    }
    fprintf(out, "<polyline style=\"stroke-width:1.5;stroke-linejoin:round%s\" points=\"",
            evaluation ? ";stroke-dasharray:5 4" : "");
    for (int i = 0; i < count; i++)
        fprintf(out, "%.1f,%.1f ", x_of(chart, spans[i]), axis_place(&chart->y, spans[i].mean));
    fputs("\"/>\n", out);
}

static void draw_curve(const struct chart *chart, struct loss_curve curve, bool evaluation,
                       int colour, FILE *out)
{
    const char *series = evaluation ? "evaluation" : "training";
    struct loss_span *spans = NULL;
    int count = 0;
    for (int i = 0; i < curve.count; i += spans[count++].count) {
        spans = grow_array(spans, count, sizeof *spans);
        spans[count] = loss_span_at(curve, i, width_for(chart, curve));
    }
    fprintf(out, "<g class=\"%s\" style=\"color:var(--s%d)\">\n", series, colour);
    for (int first = 0, end = 0; first < count; first = end + 1) {
        for (end = first; end < count && !isnan(spans[end].mean);)
            end++;
        if (end - first > 1)
            draw_stretch(chart, spans + first, end - first, evaluation, out);
        const bool dotted = evaluation || count <= FEW_POINTS || end - first == 1;
        for (int i = first; dotted && i < end; i++) {
            fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%d\">", x_of(chart, spans[i]),
                    axis_place(&chart->y, spans[i].mean),
                    count > FEW_POINTS ? 2 : 3 + (int)evaluation);
            put_tip(series, spans[i], out);
            fputs("</circle>\n", out);
        }
    }
    for (int i = 0; i < count; i++) {
        if (!spans[i].missing)
            continue;
        fprintf(out,
                "<rect x=\"%.1f\" y=\"0\" width=\"3\" height=\"10\" style=\"fill:var(--fail)\">",
                x_of(chart, spans[i]) - 1.5);
        put_tip(series, spans[i], out);
        fputs("</rect>\n", out);
    }
    fputs("</g>\n", out);
    free(spans);
}

/* A lone run has a colour for each curve. Of several, each run has one. */
static int colour_of(const struct chart *chart, int run, bool evaluation)
{
    return chart->count == 1 ? evaluation : run % COLOURS;
}

static void put_key(int colour, const char *name, FILE *out)
{
    fprintf(out, "<span><i style=\"color:var(--s%d)\"></i>", colour);
    put_markup(out, name);
    fputs("</span>", out);
}

static void put_legend(const struct chart *chart, FILE *out)
{
    fputs("<p class=\"legend\">", out);
    if (chart->count == 1) {
        if (chart->runs[0]->losses.count)
            put_key(colour_of(chart, 0, false), "training", out);
        if (chart->runs[0]->evaluations.count)
            put_key(colour_of(chart, 0, true), "evaluation", out);
    } else {
        for (int i = 0; i < chart->count; i++)
            put_key(colour_of(chart, i, false), chart->runs[i]->path, out);
    }
    if (chart->has_missing)
        fputs("<span><i class=\"fail\"></i>NaN or infinite (marks at the top)</span>", out);
    fputs("</p>", out);
}

static void start_chart(const struct chart *chart, FILE *out)
{
    const cJSON *oldest = chart->runs[0]->training;
    char title[1024], subtitle[256] = "loss";
    TEXT_SET(title, "%s", training_model_name(oldest));
    if (*json_text(oldest, "data"))
        TEXT_ADD(title, " on %s", json_text(oldest, "data"));
    if (chart->names_runs && chart->count == 1)
        TEXT_ADD(title, " (%s)", chart->runs[0]->path);
    if (axis_is_logarithmic(chart->least, chart->most))
        TEXT_ADD(subtitle, ", logarithmic");
    if (chart->thinned && chart->width > 1)
        TEXT_ADD(subtitle, "; the line is the mean of every %lld steps, and the band their range",
                 chart->width);
    figure_start(out, title, subtitle, WIDTH, HEIGHT);
}

static void draw_chart(struct chart *chart, FILE *out)
{
    for (int i = 0; i < chart->count; i++) {
        take_in(chart, chart->runs[i]->losses);
        take_in(chart, chart->runs[i]->evaluations);
    }
    chart->width = loss_span_width(chart->last_step - chart->first_step, SPANS_MAX);
    start_chart(chart, out);
    if (!isnan(chart->least))
        chart->y = draw_close_y_axis(out, area, chart->least, chart->most);
    chart->x = draw_step_axis(chart, out);
    for (int i = 0; i < chart->count; i++)
        draw_curve(chart, chart->runs[i]->losses, false, colour_of(chart, i, false), out);
    for (int i = 0; i < chart->count; i++)
        draw_curve(chart, chart->runs[i]->evaluations, true, colour_of(chart, i, true), out);
    fputs("</svg>", out);
    put_legend(chart, out);
    fputs("</figure>\n", out);
}

static bool share_a_chart(const cJSON *a, const cJSON *b)
{
    return json_agree(json_member(a, "model"), json_member(b, "model"), "name") &&
           json_agree(a, b, "data");
}

/* The chart of trained[0], with those of the later items that belong in it. */
static struct chart chart_of(struct trained *trained, int count)
{
    struct chart chart = {
        .first_step = LLONG_MAX, .last_step = LLONG_MIN, .least = NAN, .most = NAN};
    for (int i = count - 1; i >= 0; i--) {
        if (i > 0 && (trained[i].drawn || !share_a_chart(trained->training, trained[i].training)))
            continue;
        trained[i].drawn = true;
        chart.runs[chart.count++] = &trained[i];
    }
    return chart;
}

static bool has_losses(const cJSON *training)
{
    const struct loss_curve evaluations = training_evaluations(training);
    free(evaluations.points);
    return evaluations.count || cJSON_GetArrayItem(json_member(training, "loss"), 0);
}

void draw_losses(const struct runs *runs, FILE *out)
{
    struct trained trained[RUNS_SHOWN]; /* newest first */
    int count = 0, left_out = 0;
    for (int i = runs->count - 1; i >= 0; i--) {
        const cJSON *training = json_member(runs->items[i].report, "training");
        if (!has_losses(training))
            continue;
        if (count == RUNS_SHOWN)
            left_out++;
        else
            trained[count++] = (struct trained){.path = runs->items[i].path,
                                                .training = training,
                                                .losses = training_losses(training),
                                                .evaluations = training_evaluations(training)};
    }
    if (count)
        section_start(out, (struct section){.title = "How does the loss change?",
                                            .explanation =
                                                "The solid line is the loss on each step's batch. "
                                                "Dots on a dashed line are evaluations."});
    for (int i = 0; i < count; i++) {
        if (trained[i].drawn)
            continue;
        struct chart chart = chart_of(trained + i, count - i);
        chart.names_runs = runs->count > 1;
        draw_chart(&chart, out);
    }
    if (left_out)
        fprintf(out, "<p>The losses of %d older report%s are left out.</p>\n", left_out,
                text_plural(left_out));
    section_end(out, count);
    for (int i = 0; i < count; i++) {
        free(trained[i].losses.points);
        free(trained[i].evaluations.points);
    }
}
