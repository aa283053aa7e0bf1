/* The heat maps of pairs and groups. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/chart.h"
#include "pure/render/heat.h"
#include "pure/report/describe.h"
#include "pure/report/sweeps.h"
#include "shared/base/index.h"
#include "shared/base/slow.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

/* With more ends than this, a cell stands for several pairs and shows the slowest. */
enum { PAIR_COLUMNS_MAX = 64 };

/* A rate from one end to another. An end is a rank, which may stand for its node. */
struct link {
    char *chart;
    const char *unit, *name; /* a group that is not a pair has a name, and only one end */
    int from, to;
    double value;  /* 0 for a pair that did not finish */
    double median; /* of its result; NaN for that of its chart */
    bool by_host;  /* the ends stand for nodes */
    bool failed;
};

struct links {
    struct link *items;
    int count;
    const struct view *view;
    struct json_index hosts; /* of the view's ranks */
};

static bool is_pair(const struct link *link)
{
    return !link->name;
}

static void add_link(struct links *links, struct link link)
{
    const bool has_ends = mapped_rank(links->view, link.from) && mapped_rank(links->view, link.to);
    if (!(link.value > 0 || link.failed) || (is_pair(&link) && !has_ends))
        return;
    links->items = grow_array(links->items, links->count, sizeof link);
    link.chart = duplicate(link.chart);
    links->items[links->count++] = link;
}

static double median_of_copies(const struct row *row)
{
    double *values = allocate((size_t)row->pair_count, sizeof *values);
    int count = 0;
    for (int i = 0; i < row->pair_count; i++)
        if (row->pairs[i].value > 0)
            values[count++] = row->pairs[i].value;
    const double middle = upper_median(values, count);
    free(values);
    return middle;
}

/* A chart for each node. */
static void collect_copies(struct links *links, const struct row *row)
{
    if (row->pair_count == 0)
        return;
    const struct description result = describe_result(row);
    const double middle = median_of_copies(row);
    for (const struct view_pair *pair = row->pairs; pair < row->pairs + row->pair_count; pair++) {
        char chart[512];
        TEXT_SET(chart, "%s: %s", pair->host, result.text);
        add_link(links, (struct link){.chart = chart,
                                      .unit = row->unit,
                                      .from = pair->from,
                                      .to = pair->to,
                                      .value = pair->value,
                                      .median = middle});
    }
}

/* -1 if the report has none. */
static int first_rank_on(const struct links *links, const char *host)
{
    const int position = json_index_position(&links->hosts, host);
    return position < 0 ? -1 : links->view->ranks[position].number;
}

static void add_both_ways(struct links *links, struct link link, int a, int b)
{
    link.from = a;
    link.to = b;
    add_link(links, link);
    link.from = b;
    link.to = a;
    add_link(links, link);
}

static void write_chart_title(const struct row *row, char *out, size_t size)
{
    if (row->imported)
        text_format(out, size, "%s, %d GPUs, %s", row->label, row->ranks, row->grouping);
    else
        text_format(out, size, "%s, %s, %s", row->label, row->mode, row->grouping);
}

/* All rounds of pairs make one chart. */
static void collect_groups(struct links *links, const struct row *row)
{
    const enum grouping_kind kind = row->grouping_kind;
    char chart[512];
    write_chart_title(row, chart, sizeof chart);
    for (int i = 0; i < row->group_count; i++) {
        const struct view_group *group = &row->groups[i];
        struct link link = {.chart = chart,
                            .unit = row->unit,
                            .value = group->value,
                            .median = NAN,
                            .by_host = kind == GROUPS_NODE_PAIRS};
        if (kind == GROUPS_NODE_PAIRS) {
            if (group->host_count == 2)
                add_both_ways(links, link, first_rank_on(links, group->hosts[0]),
                              first_rank_on(links, group->hosts[1]));
        } else if (kind == GROUPS_GPU_PAIRS) {
            if (group->rank_count == 2)
                add_both_ways(links, link, group->ranks[0], group->ranks[1]);
        } else {
            link.name = group->name;
            link.to = i; /* orders those of equal rate */
            add_link(links, link);
        }
    }
}

/* Adds the logs' pairs that failed to the chart of `shown`. */
static void collect_failed_pairs(struct links *links, const struct row *shown)
{
    char chart[512];
    write_chart_title(shown, chart, sizeof chart);
    const struct link link = {
        .chart = chart, .unit = shown->unit, .median = NAN, .by_host = true, .failed = true};
    for (const struct row *row = links->view->rows;
         row < links->view->rows + links->view->row_count; row++) {
        if (row->grouping_kind != GROUPS_NODE_PAIRS || !row->blamed_count ||
            row->ranks != shown->ranks || strcmp(row->workload, shown->workload) != 0)
            continue;
        const int a = first_rank_on(links, row->blamed->host);
        const int b = first_rank_on(links, row->blamed[row->blamed_count - 1].host);
        if (a != b)
            add_both_ways(links, link, a, b);
    }
}

/* One chart for each sweep, at its large end, where a fault shows most. */
static void collect_sweeps(struct links *links)
{
    struct families sweeps = families_make(links->view, write_sweep_key);
    for (int i = 0; i < sweeps.count; i++) {
        const struct row *shown = sweep_end(sweeps.items[i]);
        collect_groups(links, shown);
        if (shown->grouping_kind == GROUPS_NODE_PAIRS)
            collect_failed_pairs(links, shown);
    }
    families_free(&sweeps);
}

static struct short_text end_name(const struct links *links, const struct link *link, int end)
{
    struct short_text out;
    const char *host = mapped_rank(links->view, end)->host;
    if (link->by_host)
        TEXT_SET(out.text, "%.*s", (int)strcspn(host, "."), host);
    else
        TEXT_SET(out.text, "%d", end);
    return out;
}

static void draw_link(FILE *out, const struct links *links, const struct link *link, struct box box)
{
    char tip[512];
    if (link->name)
        TEXT_SET(tip, "%s", link->name);
    else
        TEXT_SET(tip, "%s%s to %s", link->by_host ? "" : "rank ",
                 end_name(links, link, link->from).text, end_name(links, link, link->to).text);
    TEXT_ADD(tip, ": %s", link->failed ? "failed" : describe_figure(link->value, link->unit).text);
    draw_cell(out, box, link->value / link->median, tip);
}

/* Nodes or rails, which have no second end: the slowest first. */
static void draw_groups(FILE *out, const struct links *links, const struct link *items, int count,
                        const char *subtitle)
{
    enum { SHOWN = 12 };
    char text[256];
    TEXT_SET(text, count > SHOWN ? "%s; the slowest %d of %d" : "%s", subtitle, SHOWN, count);
    count = count < SHOWN ? count : SHOWN;
    figure_start(out, items->chart, text, 320, 19 * count + 6);
    for (int i = 0; i < count; i++) {
        TEXT_SET(text, "%.24s", items[i].name);
        put_svg_text(out, 150, 19 * i + 19, "end", text);
        draw_link(out, links, &items[i],
                  (struct box){.x = 158, .y = 19 * i + 6, .width = 150, .height = 19});
    }
}

static void draw_matrix(FILE *out, const struct links *links, const struct link *items, int count,
                        const char *subtitle)
{
    /* By rank: its position among this chart's ends, or -1. */
    int *places = allocate((size_t)links->view->rank_count, sizeof *places), ends = 0;
    for (int i = 0; i < count; i++)
        places[items[i].from] = places[items[i].to] = 1;
    for (int i = 0; i < links->view->rank_count; i++)
        places[i] = places[i] ? ends++ : -1;
    if (ends == 0)
        ends = 1;
    const int columns = ends < PAIR_COLUMNS_MAX ? ends : PAIR_COLUMNS_MAX;
    const int width = columns > 16 ? 1130 : 320, left = items->by_host ? 70 : 30;
    const int top = items->by_host ? 56 : 20;
    const double step = (width - left - (items->by_host ? 30 : 0)) / fmax(1, columns),
                 height = fmin(step, columns > 16 ? 12 : 26);
    figure_start(out, items->chart, subtitle, width, top + (int)ceil(height * columns));
    for (int i = 0, next = 0; i < links->view->rank_count; i++) {
        if (places[i] < 0 || (int64_t)places[i] * columns / ends < next)
            continue;
        const struct short_text whole = end_name(links, items, i);
        const char *name = text_tail(whole.text, 10);
        put_svg_text(out, left - 5, top + (next + 0.46) * height + 4, "end", name);
        fprintf(out, "<g transform=\"translate(%.1f %d)%s\">", left + (next + 0.5) * step, top - 5,
                items->by_host ? " rotate(-50)" : "");
        put_svg_text(out, 0, 0, items->by_host ? "start" : "middle", name);
        fputs("</g>", out);
        next++;
    }
    bool drawn[PAIR_COLUMNS_MAX][PAIR_COLUMNS_MAX] = {0};
    for (const struct link *link = items; link < items + count; link++) { /* slowest first */
        const int row = (int)((int64_t)places[link->from] * columns / ends);
        const int column = (int)((int64_t)places[link->to] * columns / ends);
        if (!drawn[row][column])
            draw_link(out, links, link,
                      (struct box){.x = left + column * step,
                                   .y = top + row * height,
                                   .width = step,
                                   .height = height});
        drawn[row][column] = true;
    }
    free(places);
}

static int by_chart_and_rate(const void *first, const void *second)
{
    const struct link *a = first, *b = second;
    if (strcmp(a->chart, b->chart) != 0)
        return strverscmp(a->chart, b->chart);
    if (is_pair(a) != is_pair(b))
        return is_pair(a) ? 1 : -1;
    if (a->value != b->value)
        return a->value < b->value ? -1 : 1;
    return a->from != b->from ? a->from - b->from : a->to - b->to;
}

struct pair_chart {
    const struct link *items;
    int count;
};

static int count_failed(const struct pair_chart *chart)
{
    int count = 0;
    while (count < chart->count && chart->items[count].failed)
        count++;
    return count;
}

/* By each chart's slowest link, and then by how many failed. Charts with none that is 5% slow stay
 * in order of title. */
static int worst_first(const void *first, const void *second)
{
    const struct link *a = ((const struct pair_chart *)first)->items;
    const struct link *b = ((const struct pair_chart *)second)->items;
    const double x = fmin(0.95, a->value / a->median), y = fmin(0.95, b->value / b->median);
    const int keys[] = {ORDER(x, y), count_failed(second) - count_failed(first), ORDER(a, b)};
    return first_difference(keys, COUNT_OF(keys));
}

/* The median. But a slow node slows all its pairs, and if those are most, the median of each node's
 * best pair stands in for it. The links are in order of rate. */
static double usual_pair_of_nodes(const struct links *links, const struct link *items, int count)
{
    double *best = allocate((size_t)links->view->rank_count, sizeof *best);
    int ends = 0;
    for (int i = 0; i < count; i++)
        best[items[i].from] = items[i].value;
    for (int i = 0; i < links->view->rank_count; i++)
        if (best[i] > 0)
            best[ends++] = best[i];
    const double usual = ends ? upper_median(best, ends) : NAN;
    free(best);
    const int failed = count_failed(&(struct pair_chart){items, count - 1});
    const double middle = items[(failed + count) / 2].value;
    return middle < (1 - SLOW_MARGIN) * usual ? usual : middle;
}

/* Sorts the links into charts, the one with the slowest link first. The caller frees the array. */
static struct pair_chart *split_links(struct links *links, int *count)
{
    struct pair_chart *charts = allocate((size_t)links->count, sizeof *charts);
    qsort(links->items, (size_t)links->count, sizeof *links->items, by_chart_and_rate);
    for (struct link *first = links->items, *end = first + links->count; first < end;) {
        int n = 1;
        while (first + n < end && strcmp(first[n].chart, first->chart) == 0 &&
               is_pair(&first[n]) == is_pair(first))
            n++;
        const double middle = first->by_host && is_pair(first)
                                  ? usual_pair_of_nodes(links, first, n)
                                  : first[n / 2].value;
        if (n > 1)
            charts[(*count)++] = (struct pair_chart){.items = first, .count = n};
        for (; n > 0; n--, first++)
            if (isnan(first->median))
                first->median = middle;
    }
    qsort(charts, (size_t)*count, sizeof *charts, worst_first);
    return charts;
}

void draw_pair_heat(const struct view *view, FILE *out)
{
    struct links links = {.view = view,
                          .hosts = json_index_make(json_member(view->json, "ranks"), "host")};
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        if (row->status != ROW_OK || row->imported)
            continue;
        collect_copies(&links, row);
        collect_groups(&links, row);
    }
    if (view->imported)
        collect_sweeps(&links);
    int count = 0;
    struct pair_chart *charts = links.count ? split_links(&links, &count) : NULL;
    if (count)
        section_start(
            out, (struct section){.title = "Is any pair slower than the others?",
                                  .explanation =
                                      "From the row's rank or node to the column's, in percent of "
                                      "the median. If most pairs of nodes are slow, it is the "
                                      "median of each node's best pair. A red row and column is a "
                                      "slow GPU or node; a red cell alone is a slow link. A black "
                                      "cell with an x is a pair that failed."});
    for (int i = 0; i < count && i < CHARTS_MAX; i++) {
        const struct link *items = charts[i].items;
        char subtitle[64];
        TEXT_SET(subtitle, "median %s", describe_figure(items->median, items->unit).text);
        if (is_pair(items))
            draw_matrix(out, &links, items, charts[i].count, subtitle);
        else
            draw_groups(out, &links, items, charts[i].count, subtitle);
        fputs("</svg></figure>\n", out);
    }
    section_end(out, count);
    for (int i = 0; i < links.count; i++)
        free(links.items[i].chart);
    free(links.items);
    free(charts);

    json_index_free(&links.hosts);
}
