/* A history as a page: who needs attention, a grid of nodes by nights, charts, and the nights. */
#include <stdlib.h>
#include <string.h>

#include "pure/render/history.h"
#include "pure/render/sheet_formats.h"
#include "shared/base/text.h"

enum { ROWS_MAX = 1024, LABELS_SHOWN = 64 };
/* Up to this many nights, each has a cell of its own. */
enum { CELLS_MAX = 92, CELL_PIXELS = 26 };
enum { TICKS = 4 };

/* A failure has a stroke, so that one night still shows where it is narrower than a pixel. */
static const char style[] =
    ".nights{display:grid;gap:2px 8px;align-items:center;font-size:12px;line-height:14px;"
    "grid-template-columns:fit-content(30%) auto minmax(0,var(--strip));justify-content:start}"
    ".nights b{font-weight:400;white-space:nowrap;overflow:hidden;text-overflow:ellipsis}"
    ".nights svg{height:12px}.nights>span{white-space:nowrap}.nights .gone{color:var(--soft)}\n"
    ".p{fill:var(--pass);opacity:.3}.f,.u,.r{stroke-width:1;vector-effect:non-scaling-stroke}"
    ".f{fill:var(--fail);stroke:var(--fail)}.u{fill:#e0a526;stroke:#e0a526}"
    ".r{fill:var(--s3);stroke:var(--s3)}.d{fill:var(--s0)}"
    ".cut{stroke:var(--card);stroke-width:1.5;vector-effect:non-scaling-stroke}\n"
    ".axis{grid-column:3;position:relative;height:18px;color:var(--soft)}"
    ".axis span{position:absolute;white-space:nowrap;border-left:1px solid;padding:0 3px}"
    ".axis .end{right:0;border-left:0;border-right:1px solid}\n"
    "@media(max-width:760px){.axis .mid{display:none}body{padding:12px 8px}"
    ".nights{column-gap:4px;font-size:11px}header+.table th{display:none}"
    "header+.table td{display:inline-block;border:0;padding:3px 8px 0 0}"
    "header+.table td:last-child{display:block;padding-bottom:8px}}\n"
    ".legend svg{display:inline-block;width:10px;height:10px;margin-right:4px}\n"
    ".line,.sparks path{fill:none;stroke:currentColor;stroke-width:1.3;stroke-linejoin:round;"
    "stroke-linecap:round;vector-effect:non-scaling-stroke}"
    ".band{fill:currentColor;stroke:currentColor;opacity:.22}\n"
    ".sparks td,.sparks th{padding:2px 5px;font-size:11px;white-space:nowrap}"
    ".sparks svg{height:26px;min-width:64px;color:var(--s0);"
    "background:linear-gradient(var(--line),var(--line)) 0 25%/100% 1px no-repeat}"
    ".sparks .fail svg{color:var(--fail)}.sparks td:first-child{vertical-align:middle}\n"
    "summary{cursor:pointer;color:var(--soft)}\n";

/* The kinds of cell differ in height as well as in colour. */
static const struct look {
    char class;
    int top, height;
    const char *meaning;
} looks[] = {
    [VERDICT_NONE] = {'r', 0, 7, "passed a re-test"}, [VERDICT_PASS] = {'p', 0, 12, "passed"},
    [VERDICT_UNTESTED] = {'u', 5, 7, "untested"},     [VERDICT_FAIL] = {'f', 0, 12, "failed"},
    [VERDICT_COUNT] = {'d', 9, 3, "drifting down"},
};

static const struct look *look_of(const struct node_night *night)
{
    const bool retested = night->failed_earlier && night->verdict == VERDICT_PASS;
    return &looks[retested ? VERDICT_NONE : night->verdict];
}

/* Nights in a row that look the same. */
struct stretch {
    const struct look *look;
    int first, last;
    const char *host, *why;
};

static void put_stretch(const struct history *history, struct stretch s, FILE *out)
{
    char tip[512];
    TEXT_SET(tip, "%.100s, %s", s.host, history_date(history, s.first).text);
    if (s.last > s.first)
        TEXT_ADD(tip, " to %s", history_date(history, s.last).text);
    TEXT_ADD(tip, ": %s%s%s", s.look->meaning, s.why ? ", " : "", s.why ? s.why : "");
    fprintf(out, "<rect class=\"%c\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\"><title>",
            s.look->class, s.first, s.look->top, s.last - s.first + 1, s.look->height);
    put_markup(out, tip);
    fputs("</title></rect>", out);
}

static bool continues(const struct node_night *a, const struct node_night *b)
{
    return b->night == a->night + 1 && look_of(a) == look_of(b) &&
           strcmp(a->why ? a->why : "", b->why ? b->why : "") == 0;
}

static void put_stretches(const struct history *history, const struct history_node *node,
                          bool passes, FILE *out)
{
    const struct node_night *end = node->nights + node->night_count;
    for (const struct node_night *first = node->nights, *last = first; first < end;
         first = ++last) {
        while (last + 1 < end && continues(last, last + 1))
            last++;
        if ((look_of(first) == &looks[VERDICT_PASS]) == passes)
            put_stretch(
                history,
                (struct stretch){look_of(first), first->night, last->night, node->host, first->why},
                out);
    }
}

/* The node's largest. */
static void put_drift(const struct history *history, const struct history_node *node, FILE *out)
{
    for (int i = 0; node->drifts && i < history->drift_count; i++) {
        const struct drift *drift = &history->drifts[i];
        if (drift->track && drift->track->node == node) {
            put_stretch(history,
                        (struct stretch){&looks[VERDICT_COUNT], drift->first_night,
                                         node_last_night(node)->night, node->host,
                                         test_names[drift->measure->test]},
                        out);
            return;
        }
    }
}

static void start_row(const struct history *history, const char *name, const char *class,
                      const char *state, FILE *out)
{
    fputs("<b title=\"", out);
    put_markup(out, name);
    fputs("\">", out);
    put_markup(out, name);
    fprintf(out,
            "</b><span class=\"%s\">%s</span>"
            "<svg viewBox=\"0 0 %d 12\" preserveAspectRatio=\"none\">",
            class, state, history->night_count);
}

static void end_row(const struct history *history, FILE *out)
{
    if (history->night_count <= CELLS_MAX) {
        fputs("<path class=\"cut\" d=\"", out);
        for (int night = 1; night < history->night_count; night++)
            fprintf(out, "M%d -1v14", night);
        fputs("\"/>", out);
    }
    fputs("</svg>\n", out);
}

static void put_node(const struct history *history, const struct history_node *node, FILE *out)
{
    start_row(history, node->host,
              node_is_gone(history, node) ? "gone" : outcome_names[node_outcome(history, node)],
              node_state(history, node), out);
    put_stretches(history, node, true, out);
    put_drift(history, node, out);
    put_stretches(history, node, false, out);
    end_row(history, out);
}

/* Only if there ever was a problem that was no one node's. */
static void put_cluster(const struct history *history, FILE *out)
{
    int count = 0;
    for (int i = 0; i < history->night_count; i++) {
        const struct night *night = &history->nights[i];
        if (night->cluster && !count++)
            start_row(history, "(the cluster)", "gone", "", out);
        if (night->cluster)
            put_stretch(
                history,
                (struct stretch){&looks[night->cluster], i, i, "The cluster", night->problem}, out);
    }
    if (count)
        end_row(history, out);
}

static void put_axis(const struct history *history, FILE *out)
{
    const int count = history->night_count;
    const int ticks = count >= 5 * TICKS ? TICKS : 1;
    fputs("<div class=\"axis\">", out);
    for (int i = 0; i < ticks; i++) {
        const int night = i * count / ticks;
        fprintf(out, "<span%s style=\"left:%.2f%%\">%s</span>", i ? " class=\"mid\"" : "",
                100.0 * night / count, history_date(history, night).text);
    }
    if (count > 1)
        fprintf(out, "<span class=\"end\">%s</span>", history_date(history, count - 1).text);
    fputs("</div>\n", out);
}

static void put_grid(const struct history *history, const struct history_node **nodes, int count,
                     FILE *out)
{
    static const int legend[] = {VERDICT_PASS, VERDICT_FAIL, VERDICT_UNTESTED, VERDICT_NONE,
                                 VERDICT_COUNT};
    fputs("<h2>How did each node do each night?</h2><p>Those that need attention come first. A "
          "night without a report is blank. Point at a night for its date and cause.</p>\n"
          "<figure><p class=\"legend\">",
          out);
    for (int i = 0; i < COUNT_OF(legend); i++) {
        const struct look *look = &looks[legend[i]];
        fprintf(out,
                "<span><svg viewBox=\"0 0 12 12\"><rect class=\"%c\" y=\"%d\" width=\"12\" "
                "height=\"%d\"/></svg>%s</span>",
                look->class, look->top, look->height, look->meaning);
    }
    fprintf(out, "</p>\n<div class=\"nights\" style=\"--strip:%dpx\">\n",
            history->night_count < 7 ? 7 * CELL_PIXELS : history->night_count * CELL_PIXELS);
    put_axis(history, out);
    put_cluster(history, out);
    for (int i = 0; i < count; i++)
        put_node(history, nodes[i], out);
    if (count > 24)
        put_axis(history, out);
    fputs("</div></figure>\n", out);
    if (count < history->node_count)
        fprintf(out, "<p>%d more nodes are left out.</p>\n", history->node_count - count);
}

static void put_nights(const struct history *history, FILE *out)
{
    static const char *const classes[] = {"skipped", "pass", "skipped", "fail"};
    fputs("<h2>Nights</h2>\n<details><summary>Each night's verdict, labels and report</summary>\n"
          "<div class=\"table\"><table>\n<tr><th>night</th><th>verdict</th><th>nodes</th>"
          "<th>labels</th><th>versions</th><th>newest report</th></tr>\n",
          out);
    for (int i = history->night_count - 1; i >= 0; i--) {
        const struct night *night = &history->nights[i];
        if (!night->files)
            continue;
        char *labels = night_labels(night, LABELS_SHOWN);
        const char *texts[] = {labels, night->versions, night->path};
        fprintf(out, "<tr><td>%s</td><td class=\"%s\">%s</td><td>%s</td>",
                history_date(history, i).text, classes[night_verdict(night)],
                verdict_names[night_verdict(night)], describe_night(night).text);
        for (int j = 0; j < COUNT_OF(texts); j++) {
            fputs("<td>", out);
            put_markup(out, texts[j]);
            fputs("</td>", out);
        }
        fputs("</tr>\n", out);
        free(labels);
    }
    fputs("</table></div></details>\n", out);
}

void history_render_page(const struct history *history, FILE *out)
{
    struct sheet sheet = history_sheet(history);
    const struct history_node **nodes = history_nodes_in_order(history);
    const int count = history->node_count < ROWS_MAX ? history->node_count : ROWS_MAX;
    html_start_with_style(out, "history", style);
    html_verdict(&sheet, out);
    html_cases(&sheet, out);
    put_grid(history, nodes, count, out);
    draw_drift_charts(history, out);
    draw_fleet_charts(history, out);
    draw_node_figures(history, nodes, count, out);
    put_nights(history, out);
    html_end(out);
    free(nodes);
    sheet_free(&sheet);
}
