/* Figures over the nights. A year has too many for a dot each, so these are plain paths. */
#include <math.h>
#include <stdlib.h>

#include "pure/render/chart.h"
#include "pure/render/history.h"
#include "pure/render/sheet_formats.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

enum { WIDTH = 320, HEIGHT = 150, LEFT = 44, RIGHT = 314, TOP = 8, BOTTOM = 130 };
enum { DRIFT_CHARTS_MAX = 24, NIGHTS_BEFORE_DRIFT = 45 };
/* A sparkline has at most this many points, and goes from 5% above the median to 15% below. */
enum { SPARK_POINTS = 92, SPARK_ABOVE = 50, SPARK_BELOW = 150, SPARK_ROWS_MAX = 256 };

struct frame {
    int first, last; /* nights */
    double low, high;
};

static double x_of(const struct frame *frame, int night)
{
    return LEFT + (RIGHT - LEFT) * (night - frame->first) / fmax(1, frame->last - frame->first);
}

static double y_of(const struct frame *frame, double value)
{
    const double part = (value - frame->low) / (frame->high - frame->low);
    return BOTTOM - (BOTTOM - TOP) * fmax(0, fmin(1, part));
}

static void frame_cover(struct frame *frame, const double *by_night)
{
    for (int night = frame->first; night <= frame->last; night++) {
        frame->low = fmin(frame->low, by_night[night]);
        frame->high = fmax(frame->high, by_night[night]);
    }
}

/* The axis does not start at zero, where a few percent would not show. It spans at least 10%, so
 * that noise does not look like a change. */
static void draw_axes(const struct history *history, struct frame *frame, FILE *out)
{
    const double middle = (frame->low + frame->high) / 2;
    const double span = fmax(frame->high - frame->low, 0.1 * middle);
    const double step = linear_step(span);
    frame->low = step * floor((middle - span / 2) / step);
    const int steps = (int)fmax(1, ceil((middle + span / 2 - frame->low) / step));
    frame->high = frame->low + steps * step;
    for (int i = 0; i <= steps; i++) {
        const double value = frame->low + i * step, y = y_of(frame, value);
        fprintf(out, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>", LEFT, y, RIGHT);
        put_svg_text(out, LEFT - 6, y + 4, "end", tick_label(value).text);
    }
    put_svg_text(out, LEFT, HEIGHT - 4, "start", history_date(history, frame->first).text);
    put_svg_text(out, RIGHT, HEIGHT - 4, "end", history_date(history, frame->last).text);
}

/* It has a gap where a night has no figure. */
static void draw_line(const struct frame *frame, const double *by_night, const char *colour,
                      FILE *out)
{
    fprintf(out, "<path class=\"line\" style=\"color:var(--%s)\" d=\"", colour);
    for (int night = frame->first; night <= frame->last; night++) {
        const bool starts = night == frame->first || isnan(by_night[night - 1]);
        if (!isnan(by_night[night]))
            fprintf(out, starts ? "M%.1f %.1fh.1" : "L%.1f %.1f", x_of(frame, night),
                    y_of(frame, by_night[night]));
    }
    fputs("\"/>\n", out);
}

static void draw_band(const struct frame *frame, const struct measure *measure, FILE *out)
{
    fputs("<path class=\"band\" style=\"color:var(--s0)\" d=\"", out);
    for (int first = frame->first, end = first; first <= frame->last; first = ++end) {
        for (; end <= frame->last && !isnan(measure->usual[end]); end++)
            fprintf(out, "%c%.1f %.1f", end == first ? 'M' : 'L', x_of(frame, end),
                    y_of(frame, measure->highest[end]));
        for (int night = end - 1; night >= first; night--)
            fprintf(out, "L%.1f %.1f%s", x_of(frame, night), y_of(frame, measure->lowest[night]),
                    night == first ? "z" : "");
    }
    fputs("\"/>\n", out);
}

static void draw_measure(const struct history *history, const struct measure *measure, FILE *out)
{
    char title[256], subtitle[512];
    struct frame frame = {.last = history->night_count - 1, .low = NAN, .high = NAN};
    frame_cover(&frame, measure->usual);
    const struct frame medians = frame;
    frame_cover(&frame, measure->lowest);
    frame_cover(&frame, measure->highest);
    /* One very slow night must not flatten all the others. */
    frame.low = fmax(frame.low, 0.8 * medians.low);
    frame.high = fmin(frame.high, 1.2 * medians.high);
    TEXT_SET(title, "%s: %s", test_names[measure->test], measure->label);
    if (text_starts(measure->label, test_names[measure->test]))
        TEXT_SET(title, "%s", measure->label);
    TEXT_SET(subtitle, "%s; %s", tests[measure->test].unit, measure->setting);
    figure_start(out, title, subtitle, WIDTH, HEIGHT);
    draw_axes(history, &frame, out);
    draw_band(&frame, measure, out);
    draw_line(&frame, measure->usual, "s0", out);
    fputs("</svg></figure>\n", out);
}

void draw_fleet_charts(const struct history *history, FILE *out)
{
    const struct section section = {
        .title = "How have the figures changed?",
        .explanation = "The line is the median of all GPUs or nodes, and the band goes from the "
                       "slowest to the fastest, at most 20% away. The axes do not start at zero."};
    int count = 0;
    for (int i = 0; i < history->measure_count; i++) {
        if (!measure_is_shown(history, history->measures[i]))
            continue;
        if (!count)
            section_start(out, section);
        if (count++ < CHARTS_MAX)
            draw_measure(history, history->measures[i], out);
    }
    section_end(out, count);
}

static double *no_figures(int nights)
{
    double *by_night = allocate((size_t)nights, sizeof *by_night);
    for (int night = 0; night < nights; night++)
        by_night[night] = NAN;
    return by_night;
}

static void draw_drift(const struct history *history, const struct drift *drift, FILE *out)
{
    const struct track *track = drift->track;
    const struct short_text part = describe_part(track);
    double *own = no_figures(history->night_count);
    for (int i = 0; i < track->count; i++)
        own[track->points[i].night] = track->points[i].value;
    struct frame frame = {
        .first = (int)fmax(track->points->night, drift->first_night - NIGHTS_BEFORE_DRIFT),
        .last = track->points[track->count - 1].night,
        .low = NAN,
        .high = NAN};
    frame_cover(&frame, own);
    if (drift->against_others)
        frame_cover(&frame, drift->measure->usual);
    char title[512], subtitle[512];
    TEXT_SET(title, "%s%s%s: %s", track->node->host, *part.text ? ", " : "", part.text,
             test_names[drift->measure->test]);
    TEXT_SET(subtitle, "%s; down %.1f%% since %s", tests[drift->measure->test].unit,
             100 * drift->loss, history_date(history, drift->first_night).text);
    figure_start(out, title, subtitle, WIDTH, HEIGHT);
    draw_axes(history, &frame, out);
    if (drift->against_others)
        draw_line(&frame, drift->measure->usual, "soft", out);
    draw_line(&frame, own, "s1", out);
    fputs("</svg></figure>\n", out);
    free(own);
}

void draw_drift_charts(const struct history *history, FILE *out)
{
    const struct section section = {
        .title = "What is drifting down?",
        .explanation = "The part's own figure in orange, and the fleet's median in grey."};
    int count = 0;
    for (int i = 0; i < history->drift_count; i++) {
        if (!history->drifts[i].track)
            continue;
        if (!count)
            section_start(out, section);
        if (count++ < DRIFT_CHARTS_MAX)
            draw_drift(history, &history->drifts[i], out);
    }
    if (count > DRIFT_CHARTS_MAX)
        fprintf(out, "<p>%d more charts are left out.</p>\n", count - DRIFT_CHARTS_MAX);
    section_end(out, count > 0);
}

/* A node's figures in one test. */
struct spark {
    double *shares; /* by night: its slowest part's figure over the median */
    struct reading_of_night last;
    bool drifts;
};

static void spark_add(struct spark *spark, const struct measure *measure, const struct track *track)
{
    const struct reading_of_night last = track->points[track->count - 1];
    for (const struct reading_of_night *p = track->points; p < track->points + track->count; p++)
        spark->shares[p->night] =
            fmin(spark->shares[p->night], p->value / measure->usual[p->night]);
    if (last.night > spark->last.night ||
        (last.night == spark->last.night && last.value < spark->last.value))
        spark->last = last;
}

static struct spark spark_of(const struct history *history, const struct history_node *node,
                             enum test test)
{
    struct spark spark = {.shares = no_figures(history->night_count), .last.night = -1};
    for (int m = 0; m < history->measure_count; m++) {
        const struct measure *measure = history->measures[m];
        for (int i = 0; measure->test == test && i < measure->track_count; i++)
            if (measure->tracks[i]->node == node)
                spark_add(&spark, measure, measure->tracks[i]);
    }
    for (int i = 0; node->drifts && i < history->drift_count; i++) {
        const struct drift *drift = &history->drifts[i];
        spark.drifts |= drift->track && drift->track->node == node && drift->measure->test == test;
    }
    return spark;
}

/* Each point is the median of a few nights. The last point ends with the last night. */
static void put_spark(const struct spark *spark, int nights, FILE *out)
{
    const int each = (nights + SPARK_POINTS - 1) / SPARK_POINTS,
              points = (nights + each - 1) / each;
    double *shares = allocate((size_t)each, sizeof *shares);
    bool drawing = false;
    fprintf(out, "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\"><path d=\"",
            points > 1 ? points - 1 : 1, SPARK_ABOVE + SPARK_BELOW);
    for (int point = 0; point < points; point++) {
        const int end = nights - (points - 1 - point) * each;
        int count = 0;
        for (int night = end > each ? end - each : 0; night < end; night++)
            if (!isnan(spark->shares[night]))
                shares[count++] = spark->shares[night];
        const double below = count ? 1000 * (1 - median(shares, count)) : 0;
        if (count)
            fprintf(out, drawing ? "L%d %.0f" : "M%d %.0fh0", point,
                    SPARK_ABOVE + fmax(-SPARK_ABOVE, fmin(SPARK_BELOW, below)));
        drawing = count > 0;
    }
    fputs("\"/></svg>", out);
    free(shares);
}

static void put_spark_row(const struct history *history, const struct history_node *node,
                          unsigned shown, FILE *out)
{
    fputs("<tr><td>", out);
    put_markup(out, node->host);
    fputs("</td>", out);
    for (enum test test = 0; test < TEST_COUNT; test++) {
        if (!(shown & TEST_BIT(test)))
            continue;
        const struct spark spark = spark_of(history, node, test);
        fputs(spark.drifts ? "<td class=\"fail\">" : "<td>", out);
        if (spark.last.night >= 0) {
            put_spark(&spark, history->night_count, out);
            fputs(describe_rate(spark.last.value, tests[test].unit).text, out);
        }
        fputs("</td>", out);
        free(spark.shares);
    }
    fputs("</tr>\n", out);
}

void draw_node_figures(const struct history *history, const struct history_node **nodes, int count,
                       FILE *out)
{
    unsigned shown = 0;
    for (int i = 0; i < history->measure_count; i++)
        if (history->measures[i]->tracks[0]->node)
            shown |= TEST_BIT(history->measures[i]->test);
    if (!shown || history->node_count < 2)
        return;
    fputs("<h2>How does each node compare?</h2><p>Its slowest GPU, or the node itself, over all "
          "nights, and its last figure. The grey line is the fleet's median, and the bottom is 15% "
          "below it. Red is drifting down.</p>\n<div class=\"table sparks\"><table>\n"
          "<tr><th>node</th>",
          out);
    for (enum test test = 0; test < TEST_COUNT; test++)
        if (shown & TEST_BIT(test))
            fprintf(out, "<th>%s</th>", test_names[test]);
    fputs("</tr>\n", out);
    for (int i = 0; i < count && i < SPARK_ROWS_MAX; i++)
        put_spark_row(history, nodes[i], shown, out);
    fputs("</table></div>\n", out);
    if (history->node_count > SPARK_ROWS_MAX)
        fprintf(out, "<p>%d more nodes are left out.</p>\n", history->node_count - SPARK_ROWS_MAX);
}
