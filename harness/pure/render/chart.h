/* Small charts as inline SVG. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "shared/base/units.h"

/* A section shows at most this many charts, and says how many it left out. */
enum { CHARTS_MAX = 96 };

struct dot {
    const char *chart;    /* the title; dots with the same one share a chart */
    const char *series;   /* dots of one chart and series are joined by a line */
    const char *unit;     /* of y */
    double x, y;          /* both above zero */
    struct short_text at; /* x as the axis shows it */
    int order;            /* dots_add sets it: charts come in order of their first dots */
};

/* The dashed series. */
#define SERIES_IDEAL "ideal"

/* Starts as zeros. */
struct dots {
    struct dot *items;
    int count;
};

/* Copies the chart's and the series' names. */
void dots_add(struct dots *dots, struct dot dot);

struct section {
    const char *title, *explanation;
    const char *x_title;
    bool x_is_time;  /* else it is drawn to a logarithmic scale */
    bool lines_only; /* leaves out a series of one dot */
};

/* Draws every chart that has a line of two dots or more, and frees the dots. Writes nothing if
 * there is none. */
void draw_lines(FILE *out, struct section section, struct dots *dots);

/* The palette has the CSS variables --s0 to --s7. */
enum { COLOURS = 8 };

/* Where the data goes in a figure. */
struct plot_area {
    int left, right, top, bottom;
};

struct axis {
    double low, high, from, to; /* the values at its ends, and where those are */
    bool logarithmic;
};
double axis_place(const struct axis *axis, double value);
/* Whether a y axis for these values is. */
bool axis_is_logarithmic(double least, double most);
/* Draws the grid and its labels closely around the values, which need not be above zero. */
struct axis draw_close_y_axis(FILE *out, struct plot_area area, double least, double most);

struct bar {
    struct short_text name, remark;
    double value;
    int colour;
};
void draw_bars(FILE *out, const char *title, const char *unit, const struct bar *bars, int count);

/* Parts of every section and chart. `count` includes the charts that were left out; a section that
 * has none is never started. */
void section_start(FILE *out, struct section section);
void section_end(FILE *out, int count);
void figure_start(FILE *out, const char *title, const char *subtitle, int width, int height);
/* `anchor` is start, middle or end. */
void put_svg_text(FILE *out, double x, double y, const char *anchor, const char *text);
/* 1, 2 or 5 times a power of ten, such that at most five steps reach `most`. */
double linear_step(double most);
struct short_text tick_label(double value);
/* Modes keep their colours from chart to chart; -1 for any other name. */
int colour_of_mode(const char *name);
