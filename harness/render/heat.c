/* Heat maps: which rank, or which pair, is slower than its like. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/index.h"
#include "base/text.h"
#include "render/chart.h"
#include "render/formats.h"
#include "render/page.h"
#include "report/describe.h"
#include "report/statistics.h"

/* With more than this, a cell stands for several and shows the slowest. */
enum { RANK_COLUMNS_MAX = 128, PAIR_COLUMNS_MAX = 64, RANK_ROWS_MAX = 200 };

struct box {
    double x, y, width, height;
};

/* Grey within 5% of the median; darkest red at half of it, and darkest blue at one and a half. */
static void draw_cell(FILE *out, struct box box, double share, const char *tip)
{
    const double depth = fmin(1, fmax(0, fabs(share - 1) - 0.05) / 0.45);
    const double lightness = 91 - 51 * sqrt(depth);
    fprintf(out,
            "<g class=\"cell\"><rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" "
            "fill=\"hsl(%d,%d%%,%.0f%%)\"/><title>",
            box.x, box.y, box.width * (box.width > 20 ? 1 - 1 / box.width : 0.92),
            box.height * 0.92, share < 1 && depth > 0 ? 4 : 210, depth > 0 ? 72 : 14, lightness);
    put_markup(out, tip);
    fputs("</title>", out);
    if (box.width >= 30 && box.height >= 14)
        fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" style=\"fill:%s\">%.0f%%</text>",
                box.x + box.width / 2, box.y + box.height * 0.46 + 4,
                lightness < 60 ? "#fff" : "#1b2430", fmin(999, 100 * share));
    fputs("</g>\n", out);
}

static double median_value(const cJSON *list)
{
    double *values = allocate((size_t)cJSON_GetArraySize(list), sizeof *values);
    const cJSON *item = NULL;
    int count = 0;
    cJSON_ArrayForEach (item, list)
        if (json_number(item, "value") > 0)
            values[count++] = json_number(item, "value");
    const double middle = median(values, count);
    free(values);
    return middle;
}

struct rank_map {
    const cJSON **ranks; /* by number */
    int count, columns;
    double left, column_width;
};

static const cJSON *rank_numbered(const struct rank_map *map, double number)
{
    return number >= 0 && number < map->count ? map->ranks[(int)number] : NULL;
}

/* Ranks that were packed on one GPU are not the job's, though they have the same numbers. */
static bool has_rank_row(const struct rank_map *map, const cJSON *result)
{
    const cJSON *lanes = json_member(result, "per_rank"), *lane = NULL;
    cJSON_ArrayForEach (lane, lanes) {
        const cJSON *rank = rank_numbered(map, json_number(lane, "rank"));
        if (!rank || isnan(json_number(lane, "value")) ||
            !json_is(lane, "uuid", json_text(json_member(rank, "device"), "uuid")))
            return false;
    }
    return json_is(result, "status", "ok") && cJSON_GetArraySize(lanes) > 1;
}

static void draw_rank_row(FILE *out, const struct rank_map *map, const cJSON *result, double y)
{
    const cJSON *lanes = json_member(result, "per_rank"), *lane = NULL;
    const cJSON *slowest[RANK_COLUMNS_MAX] = {0};
    cJSON_ArrayForEach (lane, lanes) {
        const cJSON **cell = &slowest[(int64_t)json_int(lane, "rank") * map->columns / map->count];
        if (!*cell || json_number(lane, "value") < json_number(*cell, "value"))
            *cell = lane;
    }
    char text[768];
    TEXT_SET(text, "%.62s", describe_result(result).text);
    put_svg_text(out, map->left - 8, y + 13, "end", text);
    const double middle = median_value(lanes);
    for (int i = 0; i < map->columns; i++) {
        if (!(lane = slowest[i]))
            continue;
        const double value = json_number(lane, "value");
        TEXT_SET(text, "rank %d on %s%s%s: %s, %.0f%% of the median", json_int(lane, "rank"),
                 json_text(lane, "host"), *json_text(lane, "uuid") ? ", " : "",
                 json_text(lane, "uuid"), format_figure(value, json_text(result, "unit")).text,
                 100 * value / middle);
        draw_cell(out, (struct box){map->left + i * map->column_width, y, map->column_width, 19},
                  value / middle, text);
    }
}

/* Host names above, and rank numbers below them, wherever there is room. */
static void draw_rank_headings(FILE *out, const struct rank_map *map)
{
    double hosts_end = 0, numbers_end = 0;
    const char *previous = NULL;
    for (int i = 0; i < map->columns; i++) {
        const int number = (int)(((int64_t)i * map->count + map->columns - 1) / map->columns);
        const double x = map->left + i * map->column_width;
        const char *host = json_text(map->ranks[number], "host");
        char text[24];
        TEXT_SET(text, "%.*s", (int)strcspn(host, "."), host);
        if (x >= hosts_end && (!previous || strcmp(host, previous) != 0)) {
            put_svg_text(out, x, 14, "start", text);
            hosts_end = x + 6.5 * (double)(strlen(text) + 1);
        }
        previous = host;
        TEXT_SET(text, "%d", number);
        if (x >= numbers_end && (map->columns <= 32 || i % 4 == 0)) {
            put_svg_text(out, x + map->column_width / 2, 29, "middle", text);
            numbers_end = x + 6.5 * (double)(strlen(text) + 1);
        }
    }
}

static struct rank_map map_ranks(const cJSON *report)
{
    const cJSON *rank = NULL;
    struct rank_map map = {.count = cJSON_GetArraySize(json_member(report, "ranks")), .left = 360};
    map.ranks = allocate((size_t)map.count, sizeof(cJSON *));
    cJSON_ArrayForEach (rank, json_member(report, "ranks"))
        if (json_number(rank, "rank") < map.count)
            map.ranks[json_int(rank, "rank")] = rank;
    map.columns = map.count < RANK_COLUMNS_MAX ? map.count : RANK_COLUMNS_MAX;
    map.column_width = fmin(120, 760 / fmax(1, map.columns));
    return map;
}

void draw_rank_heat(const cJSON *report, FILE *out)
{
    const struct rank_map map = map_ranks(report);
    const cJSON *result = NULL, *rows[RANK_ROWS_MAX];
    int count = 0, total = 0;
    cJSON_ArrayForEach (result, json_member(report, "results"))
        if (has_rank_row(&map, result) && total++ < RANK_ROWS_MAX)
            rows[count++] = result;
    if (count) {
        char subtitle[128];
        TEXT_SET(subtitle, "%d of %d results that have several ranks%s", count, total,
                 map.count > map.columns ? "; a cell shows the slowest of its ranks" : "");
        section_start(out, (struct section){"Is any rank slower than the others?",
                                            "Each rank's own rate against the median of its row. "
                                            "Red is slower, blue is faster, and grey is within 5%. "
                                            "Point at a cell for its host and GPU."});
        figure_start(out, "By rank", subtitle, 1130, 36 + 19 * count);
        draw_rank_headings(out, &map);
        for (int i = 0; i < count; i++)
            draw_rank_row(out, &map, rows[i], 35 + 19 * i);
        fputs("</svg></figure>\n", out);
        section_end(out, 1);
    }
    free(map.ranks);
}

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
    char chart[512];
    cJSON_ArrayForEach (item, json_member(result, "pairs")) {
        TEXT_SET(chart, "%s on %s", describe_result(result).text, json_text(item, "host"));
        add_link(links,
                 (struct link){chart, unit, NULL, json_int(item, "from"), json_int(item, "to"),
                               json_number(item, "value"), json_number(result, "value")});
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
    const int columns = ends < PAIR_COLUMNS_MAX ? ends : PAIR_COLUMNS_MAX;
    const int width = columns > 16 ? 1130 : 320, left = items->by_host ? 70 : 30;
    const int top = items->by_host ? 56 : 20;
    const double step = (width - left) / fmax(1, columns),
                 height = fmin(step, columns > 16 ? 12 : 26);
    figure_start(out, items->chart, subtitle, width, top + (int)ceil(height * columns));
    for (int i = 0, next = 0; i < links->map.count; i++) {
        if (places[i] < 0 || (int64_t)places[i] * columns / ends < next)
            continue;
        char name[12];
        TEXT_SET(name, "%s", end_name(links, items, i).text);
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
        const double middle = (first[(n - 1) / 2].value + first[n / 2].value) / 2;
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
        section_start(out, (struct section){"Is any pair slower than the others?",
                                            "From the row's rank or node to the column's, against "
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
