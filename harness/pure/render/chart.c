#include "pure/render/chart.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/sheet_formats.h"
#include "pure/report/describe.h"
#include "shared/base/text.h"

enum { WIDTH = 320, HEIGHT = 180, LEFT = 44, RIGHT = 304, TOP = 10, BOTTOM = 148 };
enum { MODE_COLOURS = 3, CHARACTER_WIDTH = 6 };
/* Beyond this ratio the smallest values would lie on the axis. */
#define LINEAR_RANGE 20.0

void dots_add(struct dots *dots, struct dot dot)
{
    dots->items = grow_array(dots->items, dots->count, sizeof *dots->items);
    dot.chart = duplicate(dot.chart);
    dot.series = duplicate(dot.series);
    dot.order = dots->count;
    dots->items[dots->count++] = dot;
}

void section_start(FILE *out, struct section section)
{
    fprintf(out, "<h2>%s</h2><p>%s</p>\n<div class=\"charts\">\n", section.title,
            section.explanation);
}

void section_end(FILE *out, int count)
{
    if (count > CHARTS_MAX)
        fprintf(out, "<p>%d more charts are left out.</p>\n", count - CHARTS_MAX);
    if (count)
        fputs("</div>\n", out);
}

void figure_start(FILE *out, const char *title, const char *subtitle, int width, int height)
{
    fprintf(out, "<figure%s><figcaption>", width > 2 * WIDTH ? " class=\"wide\"" : "");
    put_markup(out, title);
    fputs("<small>", out);
    put_markup(out, subtitle);
    fprintf(out, "</small></figcaption>\n<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"",
            width, height);
    put_markup(out, title);
    fputs("\">\n", out);
}

void put_svg_text(FILE *out, double x, double y, const char *anchor, const char *text)
{
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">", x, y, anchor);
    put_markup(out, text);
    fputs("</text>\n", out);
}

int colour_of_mode(const char *name)
{
    return text_index((const char *const[]){"multi", "single", "mps", NULL}, name);
}

double axis_place(const struct axis *axis, double value)
{
    const double part = axis->logarithmic ? log(value / axis->low) / log(axis->high / axis->low)
                                          : (value - axis->low) / (axis->high - axis->low);
    return axis->from + part * (axis->to - axis->from);
}

double linear_step(double most)
{
    const double power = pow(10, floor(log10(most / 5)));
    if (most / power > 25)
        return 10 * power;
    if (most / power > 10)
        return 5 * power;
    return most / power > 5 ? 2 * power : power;
}

struct short_text tick_label(double value)
{
    struct short_text out;
    if (value >= 1e6)
        TEXT_SET(out.text, "%gM", value / 1e6);
    else if (value >= 1e4)
        TEXT_SET(out.text, "%gk", value / 1e3);
    else
        TEXT_SET(out.text, "%g", value);
    return out;
}

bool axis_is_logarithmic(double least, double most)
{
    return least > 0 && most / least > LINEAR_RANGE;
}

static void draw_grid_line(FILE *out, struct plot_area area, const struct axis *y, double value)
{
    const double at = axis_place(y, value);
    fprintf(out, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>", area.left, at, area.right);
    put_svg_text(out, area.left - 7, at + 4, "end", tick_label(value).text);
}

static struct axis draw_logarithmic_y_axis(FILE *out, struct plot_area area, double least,
                                           double most)
{
    struct axis y = {.from = area.bottom, .to = area.top, .logarithmic = true};
    y.low = pow(10, floor(log10(least)));
    const double step = pow(10, ceil(log10(most / y.low) / 6));
    const int steps = (int)ceil(log(most / y.low) / log(step));
    y.high = y.low * pow(step, steps);
    for (int i = 0; i <= steps; i++)
        draw_grid_line(out, area, &y, y.low * pow(step, i));
    return y;
}

static struct axis draw_linear_y_axis(FILE *out, struct plot_area area, double least, double most)
{
    const double step = linear_step(most - least), first = floor(least / step);
    const int steps = (int)(ceil(most / step) - first);
    const struct axis y = {
        .low = step * first, .high = step * (first + steps), .from = area.bottom, .to = area.top};
    for (int i = 0; i <= steps; i++)
        draw_grid_line(out, area, &y, step * (first + i));
    return y;
}

static struct axis draw_y_axis(FILE *out, double least, double most)
{
    const struct plot_area area = {.left = LEFT, .right = RIGHT, .top = TOP, .bottom = BOTTOM};
    if (axis_is_logarithmic(least, most))
        return draw_logarithmic_y_axis(out, area, least, most);
    return draw_linear_y_axis(out, area, 0, most);
}

struct axis draw_close_y_axis(FILE *out, struct plot_area area, double least, double most)
{
    if (axis_is_logarithmic(least, most))
        return draw_logarithmic_y_axis(out, area, least, most);
    /* Equal values, or nearly equal ones, still need labels that differ. */
    const double least_range = fmax(0.01 * fabs(most), 1e-6);
    const double margin = fmax(0, least_range - (most - least)) / 2;
    return draw_linear_y_axis(out, area, least - margin, most + margin);
}

static int by_x(const void *first, const void *second)
{
    const struct dot *a = first, *b = second;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : a->order - b->order;
}

static double half_width(const struct dot *dot)
{
    return (double)(strlen(dot->at.text) + 1) * CHARACTER_WIDTH / 2;
}

/* Labels both ends, and as many dots between them as there is room for. */
static struct axis draw_x_axis(FILE *out, struct section section, const struct dot *dots, int count)
{
    struct dot *sorted = allocate((size_t)count, sizeof *sorted);
    memcpy(sorted, dots, (size_t)count * sizeof *sorted);
    qsort(sorted, (size_t)count, sizeof *sorted, by_x);
    const struct dot *last = &sorted[count - 1];
    const struct axis x = {.low = sorted[0].x,
                           .high = last->x,
                           .from = LEFT,
                           .to = RIGHT,
                           .logarithmic = !section.x_is_time};
    const double last_middle = fmin(RIGHT, WIDTH - half_width(last));
    double taken = -INFINITY;
    for (const struct dot *dot = sorted; dot < last; dot++) {
        const double at = axis_place(&x, dot->x);
        if (at - half_width(dot) < taken || at + half_width(dot) > last_middle - half_width(last))
            continue;
        put_svg_text(out, at, BOTTOM + 16, "middle", dot->at.text);
        taken = at + half_width(dot);
    }
    put_svg_text(out, last_middle, BOTTOM + 16, "middle", last->at.text);
    put_svg_text(out, (LEFT + RIGHT) / 2.0, HEIGHT - 2, "middle", section.x_title);
    free(sorted);
    return x;
}

static int series_length(const struct dot *dots, const struct dot *end)
{
    int count = 1;
    while (dots + count < end && strcmp(dots[count].series, dots->series) == 0)
        count++;
    return count;
}

static void put_colour(FILE *out, const char *series, int *others)
{
    const int mode = colour_of_mode(series);
    if (strcmp(series, SERIES_IDEAL) == 0) {
        fputs(" class=\"ideal\"", out);
        return;
    }
    /* Once the colours run out, they come again paler. */
    const int number = mode >= 0 ? mode : (*others)++;
    fprintf(out, " style=\"color:var(--s%d)%s\"", number % COLOURS,
            number / COLOURS % 2 ? ";opacity:.45" : "");
}

static void draw_series(FILE *out, const struct axis *x, const struct axis *y,
                        const struct dot *dots, int count)
{
    fputs("><polyline points=\"", out);
    for (int i = 0; i < count; i++)
        fprintf(out, "%.1f,%.1f ", axis_place(x, dots[i].x), axis_place(y, dots[i].y));
    fputs("\"/>\n", out);
    for (int i = 0; i < count && strcmp(dots->series, SERIES_IDEAL) != 0; i++) {
        char tip[512];
        TEXT_SET(tip, "%s, %s: %s", dots->series, dots[i].at.text,
                 describe_figure(dots[i].y, dots[i].unit).text);
        fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%d\"><title>", axis_place(x, dots[i].x),
                axis_place(y, dots[i].y), count > 40 ? 2 : 3);
        put_markup(out, tip);
        fputs("</title></circle>\n", out);
    }
}

struct chart {
    const struct dot *dots;
    int count, order;
};

static void draw_chart(FILE *out, struct section section, struct chart chart)
{
    const struct dot *end = chart.dots + chart.count;
    double least = INFINITY, most = 0;
    int first_other = 0; /* the first colour for series that are not modes */
    for (const struct dot *dot = chart.dots; dot < end; dot++) {
        least = fmin(least, dot->y);
        most = fmax(most, dot->y);
        if (colour_of_mode(dot->series) >= 0)
            first_other = MODE_COLOURS;
    }
    char unit[128];
    TEXT_SET(unit, "%s%s", chart.dots->unit,
             axis_is_logarithmic(least, most) ? ", logarithmic" : "");
    figure_start(out, chart.dots->chart, unit, WIDTH, HEIGHT);
    const struct axis y = draw_y_axis(out, least, most);
    const struct axis x = draw_x_axis(out, section, chart.dots, chart.count);
    int others = first_other;
    for (const struct dot *dot = chart.dots; dot < end; dot += series_length(dot, end)) {
        fputs("<g", out);
        put_colour(out, dot->series, &others);
        draw_series(out, &x, &y, dot, series_length(dot, end));
        fputs("</g>\n", out);
    }
    fputs("</svg><p class=\"legend\">", out);
    others = first_other;
    for (const struct dot *dot = chart.dots; dot < end; dot += series_length(dot, end)) {
        fputs("<span><i", out);
        put_colour(out, dot->series, &others);
        fputs("></i>", out);
        put_markup(out, dot->series);
        fputs("</span>", out);
    }
    fputs("</p></figure>\n", out);
}

static int by_chart(const void *first, const void *second)
{
    const struct dot *a = first, *b = second;
    if (strcmp(a->chart, b->chart) != 0)
        return strcmp(a->chart, b->chart);
    if (strcmp(a->series, b->series) != 0)
        return strverscmp(a->series, b->series);
    return by_x(a, b);
}

static int by_order(const void *first, const void *second)
{
    return ((const struct chart *)first)->order - ((const struct chart *)second)->order;
}

static bool joined(const struct dot *a, const struct dot *b)
{
    return strcmp(a->chart, b->chart) == 0 && strcmp(a->series, b->series) == 0;
}

/* Sorts the dots, and moves those that are not to be drawn to the end: repeats, and if asked, those
 * that stand alone. Returns how many are to be drawn. */
static int sort_dots(struct dots *dots, bool lines_only)
{
    qsort(dots->items, (size_t)dots->count, sizeof *dots->items, by_chart);
    int kept = 0;
    for (int i = 0; i < dots->count; i++) {
        const struct dot *dot = &dots->items[i], *before = kept ? &dots->items[kept - 1] : NULL;
        const bool follows = before && joined(before, dot);
        const bool leads = i + 1 < dots->count && joined(dot, dot + 1);
        const bool repeats = follows && before->x == dot->x && before->y == dot->y;
        if (repeats || (lines_only && !follows && !leads))
            continue;
        const struct dot drawn = *dot;
        dots->items[i] = dots->items[kept];
        dots->items[kept++] = drawn;
    }
    return kept;
}

void draw_lines(FILE *out, struct section section, struct dots *dots)
{
    if (!dots->count)
        return;
    const int drawn = sort_dots(dots, section.lines_only);
    struct chart *charts = allocate((size_t)dots->count, sizeof *charts);
    int count = 0;
    for (const struct dot *dot = dots->items, *end = dot + drawn; dot < end;) {
        struct chart chart = {.dots = dot, .order = dot->order};
        bool has_line = false;
        for (; dot < end && strcmp(dot->chart, chart.dots->chart) == 0; dot++) {
            has_line |= chart.count > 0 && joined(dot - 1, dot) && dot[-1].x < dot->x;
            chart.count++;
            if (dot->order < chart.order)
                chart.order = dot->order;
        }
        if (has_line)
            charts[count++] = chart;
    }
    qsort(charts, (size_t)count, sizeof *charts, by_order);
    if (count)
        section_start(out, section);
    for (int i = 0; i < count && i < CHARTS_MAX; i++)
        draw_chart(out, section, charts[i]);
    section_end(out, count);
    free(charts);
    for (int i = 0; i < dots->count; i++) {
        free((char *)dots->items[i].chart);
        free((char *)dots->items[i].series);
    }
    free(dots->items);
    *dots = (struct dots){0};
}

void draw_bars(FILE *out, const char *title, const char *unit, const struct bar *bars, int count)
{
    enum { ROW = 42, START = 62, LONGEST = 200 };
    double most = 0;
    for (int i = 0; i < count; i++)
        most = fmax(most, bars[i].value);
    figure_start(out, title, unit, WIDTH, ROW * count + 4);
    for (int i = 0; i < count; i++) {
        const double length = LONGEST * bars[i].value / most;
        put_svg_text(out, START - 6, ROW * i + 18, "end", bars[i].name.text);
        fprintf(out,
                "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"16\" rx=\"2\" "
                "style=\"fill:var(--s%d)\"/>",
                START, ROW * i + 6, length, bars[i].colour % COLOURS);
        put_svg_text(out, START + length + 6, ROW * i + 18, "start",
                     describe_figure(bars[i].value, "").text);
        if (*bars[i].remark.text)
            put_svg_text(out, START, ROW * i + 34, "start", bars[i].remark.text);
    }
    fputs("</svg></figure>\n", out);
}
