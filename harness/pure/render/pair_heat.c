/* The heat maps of pairs and groups. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/chart.h"
#include "pure/render/heat.h"
#include "pure/render/sheet_formats.h"
#include "pure/report/describe.h"
#include "shared/base/index.h"
#include "shared/base/text.h"

/* With more ends than this, a cell stands for several pairs and shows the slowest. */
enum { PAIR_COLUMNS_MAX = 64 };

/* A rate from one end to another. An end is a rank, which may stand for its node. */
struct link {
    char *chart;
    const char *unit, *name; /* a group that is not a pair has a name, and only one end */
    int from, to;
    double value, reference; /* NaN for the chart's median */
    bool by_host;
};

struct links {
    struct link *items;
    int count;
    struct rank_map map;
    struct json_index hosts;
};

static void add_link(struct links *links, struct link link)
{
    if (!(link.value > 0) || (!link.name && !(rank_numbered(&links->map, link.from) &&
                                              rank_numbered(&links->map, link.to))))
        return;
    links->items = grow_array(links->items, links->count, sizeof link);
    link.chart = duplicate(link.chart);
    links->items[links->count++] = link;
}

static int end_of(const struct links *links, const cJSON *item, bool by_host)
{
    const cJSON *rank = by_host ? json_index_find(&links->hosts, item->valuestring) : NULL;
    return !by_host ? item->valueint : rank ? json_int(rank, "rank") : -1;
}

static void collect_links(struct links *links, const cJSON *result)
{
    const char *grouping = json_text(result, "grouping"), *unit = json_text(result, "unit");
    const bool by_host = strcmp(grouping, "node-pairs") == 0;
    const cJSON *item = NULL;
    const double middle = median_value(json_member(result, "pairs"));
    char chart[512];
    cJSON_ArrayForEach (item, json_member(result, "pairs")) {
        TEXT_SET(chart, "%s: %s", json_text(item, "host"), describe_result(result).text);
        add_link(links, (struct link){chart, unit, NULL, json_int(item, "from"),
                                      json_int(item, "to"), json_number(item, "value"), middle});
    }
    TEXT_SET(chart, "%s, %s, %s", result_label(result), json_text(result, "mode"), grouping);
    int position = 0;
    cJSON_ArrayForEach (item, json_member(result, "groups")) {
        const cJSON *ends = json_member(item, by_host ? "hosts" : "ranks");
        struct link link = {chart, unit,       json_text(item, "name"),
                            0,     position++, json_number(item, "value"),
                            NAN,   by_host};
        if (!strstr(grouping, "pairs")) {
            add_link(links, link);
        } else if (cJSON_GetArraySize(ends) == 2) {
            link.name = NULL;
            for (int way = 0; way < 2; way++) {
                link.from = end_of(links, way ? ends->child->next : ends->child, by_host);
                link.to = end_of(links, way ? ends->child : ends->child->next, by_host);
                add_link(links, link);
            }
        }
    }
}

static struct short_text end_name(const struct links *links, const struct link *link, int end)
{
    struct short_text out;
    const char *host = json_text(rank_numbered(&links->map, end), "host");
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
    TEXT_ADD(tip, ": %s", format_figure(link->value, link->unit).text);
    draw_cell(out, box, link->value / link->reference, tip);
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
        draw_link(out, links, &items[i], (struct box){158, 19 * i + 6, 150, 19});
    }
}

static void draw_matrix(FILE *out, const struct links *links, const struct link *items, int count,
                        const char *subtitle)
{
    int *places = allocate((size_t)links->map.count, sizeof *places), ends = 0;
    for (int i = 0; i < count; i++)
        places[items[i].from] = places[items[i].to] = 1;
    for (int i = 0; i < links->map.count; i++)
        places[i] = places[i] ? ends++ : -1;
    ends += ends == 0;
    const int columns = ends < PAIR_COLUMNS_MAX ? ends : PAIR_COLUMNS_MAX;
    const int width = columns > 16 ? 1130 : 320, left = items->by_host ? 70 : 30;
    const int top = items->by_host ? 56 : 20;
    const double step = (width - left - (items->by_host ? 30 : 0)) / fmax(1, columns),
                 height = fmin(step, columns > 16 ? 12 : 26);
    figure_start(out, items->chart, subtitle, width, top + (int)ceil(height * columns));
    for (int i = 0, next = 0; i < links->map.count; i++) {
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
                      (struct box){left + column * step, top + row * height, step, height});
        drawn[row][column] = true;
    }
    free(places);
}

static int by_chart_and_rate(const void *first, const void *second)
{
    const struct link *a = first, *b = second;
    int order = strverscmp(a->chart, b->chart);
    order = order ? order : !a->name - !b->name;
    order = order ? order : (a->value > b->value) - (a->value < b->value);
    return order ? order : a->from != b->from ? a->from - b->from : a->to - b->to;
}

struct pair_chart {
    const struct link *items;
    int count;
};

static int worst_first(const void *first, const void *second)
{
    const struct link *a = ((const struct pair_chart *)first)->items;
    const struct link *b = ((const struct pair_chart *)second)->items;
    const double x = fmin(0.95, a->value / a->reference), y = fmin(0.95, b->value / b->reference);
    return x != y ? (x > y) - (x < y) : (a > b) - (a < b);
}

/* Sorts the links into charts, the one with the slowest link first. The caller frees the array. */
static struct pair_chart *split_links(struct links *links, int *count)
{
    struct pair_chart *charts = allocate((size_t)links->count, sizeof *charts);
    qsort(links->items, (size_t)links->count, sizeof *links->items, by_chart_and_rate);
    for (struct link *first = links->items, *end = first + links->count; first < end;) {
        int n = 1;
        while (first + n < end && strcmp(first[n].chart, first->chart) == 0 &&
               !first[n].name == !first->name)
            n++;
        const double middle = first[n / 2].value;
        if (n > 1)
            charts[(*count)++] = (struct pair_chart){first, n};
        for (; n > 0; n--, first++)
            first->reference = isnan(first->reference) ? middle : first->reference;
    }
    qsort(charts, (size_t)*count, sizeof *charts, worst_first);
    return charts;
}

void draw_pair_heat(const cJSON *report, FILE *out)
{
    struct links links = {.map = map_ranks(report),
                          .hosts = json_index_make(json_member(report, "ranks"), "host")};
    const cJSON *result = NULL;
    cJSON_ArrayForEach (result, json_member(report, "results"))
        if (json_is(result, "status", "ok"))
            collect_links(&links, result);
    int count = 0;
    struct pair_chart *charts = links.count ? split_links(&links, &count) : NULL;
    if (count)
        section_start(out,
                      (struct section){"Is any pair slower than the others?",
                                       "From the row's rank or node to the column's, in percent of "
                                       "the median. A red row and column is a slow GPU or "
                                       "node; a red cell alone is a slow link."});
    for (int i = 0; i < count && i < CHARTS_MAX; i++) {
        const struct link *items = charts[i].items;
        char subtitle[64];
        TEXT_SET(subtitle, "median %s", format_figure(items->reference, items->unit).text);
        (items->name ? draw_groups : draw_matrix)(out, &links, items, charts[i].count, subtitle);
        fputs("</svg></figure>\n", out);
    }
    section_end(out, count);
    for (int i = 0; i < links.count; i++)
        free(links.items[i].chart);
    free(links.items);
    free(charts);
    free(links.map.ranks);
    json_index_free(&links.hosts);
}
