#include "pure/render/heat.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/chart.h"
#include "pure/render/sheet_formats.h"
#include "pure/report/describe.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

/* With more than this, a cell stands for several and shows the slowest. */
enum { RANK_COLUMNS_MAX = 128, RANK_ROWS_MAX = 200 };

/* Grey within 5% of the median; darkest red at half of it, and darkest blue at one and a half. */
void draw_cell(FILE *out, struct box box, double share, const char *tip)
{
    const double depth = fmin(1, fmax(0, fabs(share - 1) - 0.05) / 0.45);
    const double lightness = 91 - 51 * pow(depth, 0.75);
    fprintf(out,
            "<g class=\"cell\"><rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" "
            "fill=\"hsl(%d,%d%%,%.0f%%)\"/><title>",
            box.x, box.y, box.width * (box.width > 20 ? 1 - 1 / box.width : 0.92),
            box.height * 0.92, share < 1 && depth > 0 ? 4 : 210, depth > 0 ? 72 : 14, lightness);
    put_markup(out, tip);
    fputs("</title>", out);
    if (box.width >= 24 && box.height >= 14)
        fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" style=\"fill:%s\">%.0f%s</text>",
                box.x + box.width / 2, box.y + box.height * 0.46 + 4,
                lightness < 60 ? "#fff" : "#1b2430", fmin(999, 100 * share),
                box.width >= 40 ? "%" : "");
    fputs("</g>\n", out);
}

double median_value(const cJSON *list)
{
    double *values = allocate((size_t)cJSON_GetArraySize(list), sizeof *values);
    const cJSON *item = NULL;
    int count = 0;
    cJSON_ArrayForEach (item, list)
        if (json_number(item, "value") > 0)
            values[count++] = json_number(item, "value");
    const double middle = upper_median(values, count);
    free(values);
    return middle;
}

const cJSON *rank_numbered(const struct rank_map *map, double number)
{
    return number >= 0 && number < map->count ? map->ranks[(int)number] : NULL;
}

/* Ranks that were packed on one GPU are not the job's, though they have the same numbers. Groups
 * have maps of their own. */
static bool has_rank_row(const struct rank_map *map, const cJSON *result)
{
    const cJSON *lanes = json_member(result, "per_rank"), *lane = NULL;
    cJSON_ArrayForEach (lane, lanes) {
        const cJSON *rank = rank_numbered(map, json_number(lane, "rank"));
        if (!rank || isnan(json_number(lane, "value")) ||
            !json_is(lane, "uuid", json_text(json_member(rank, "device"), "uuid")))
            return false;
    }
    return json_is(result, "status", "ok") && cJSON_GetArraySize(lanes) > 1 &&
           !json_member(result, "groups");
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
    TEXT_SET(text, "%.54s", describe_result(result).text);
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
        char name[256], text[24];
        TEXT_SET(name, "%.*s", (int)strcspn(host, "."), host);
        TEXT_SET(text, "%s", text_tail(name, 12));
        if (x >= hosts_end && x + 6.5 * (double)strlen(text) < 1140 &&
            (!previous || strcmp(host, previous) != 0)) {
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

struct rank_map map_ranks(const cJSON *report)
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
        TEXT_SET(subtitle, "%s",
                 map.count > map.columns ? "A cell shows the slowest of its ranks. " : "");
        if (total > count)
            TEXT_ADD(subtitle, "%d more rows are left out.", total - count);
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
