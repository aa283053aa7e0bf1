/* The table's sections about single devices: their limits, their copies and their state. */
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "report/report.h"

/* A GPU that keeps less than this of its own copy rate beside the others is pointed out. */
#define SHARED_LINK_BELOW 0.75
enum { MATRIX_MAX = 16, RANKS_NAMED = 64 };

static const cJSON *lowest(const cJSON *list, const char *key)
{
    const cJSON *item = NULL, *low = NULL;
    cJSON_ArrayForEach (item, list)
        if (!isnan(json_number(item, key)) &&
            (!low || json_number(item, key) < json_number(low, key)))
            low = item;
    return low;
}

/* Of the results with this label, the one that covers the most GPUs. */
static bool is_widest(const cJSON *results, const cJSON *result)
{
    const cJSON *other = NULL;
    cJSON_ArrayForEach (other, results)
        if (json_is(other, "label", json_text(result, "label")) &&
            json_int(other, "ranks") > json_int(result, "ranks") &&
            lowest(json_member(other, "per_rank"), "gapless_value"))
            return false;
    return true;
}

static void print_limits(const cJSON *results)
{
    const cJSON *result = NULL;
    bool heading = false;
    cJSON_ArrayForEach (result, results) {
        const cJSON *lane = lowest(json_member(result, "per_rank"), "gapless_value");
        if (!lane || !is_widest(results, result))
            continue;
        if (!heading)
            printf("\nHow close is a GPU to its limit? (the slowest, without launch gaps)\n"
                   " %-24s rank  rate           of peak    MHz      W      C\n",
                   "workload");
        heading = true;
        const cJSON *state = json_member(lane, "telemetry");
        const double value = json_number(lane, "gapless_value"), peak = json_number(lane, "peak");
        char rate[32], share[16] = "unknown", line[160];
        format_rate(value, json_text(result, "unit"), rate, sizeof rate);
        if (!isnan(peak))
            TEXT_SET(share, "%.0f%%", 100 * value / peak);
        TEXT_SET(line, " %-24.24s %4d  %-14s %7s", json_text(result, "label"),
                 json_int(lane, "rank"), rate, share);
        if (state)
            TEXT_ADD(line, " %6d %6d %6d", json_int(state, "sm_mhz"), json_int(state, "watts"),
                     json_int(state, "celsius"));
        text_make_printable(line);
        puts(line);
    }
}

static void print_link(const cJSON *entry, const cJSON *results)
{
    const cJSON *together = find_by_id(results, json_text(entry, "id")), *lane = NULL;
    const cJSON *alone = find_by_id(results, json_text(entry, "baseline"));
    char slowest[32], all[32], list[128];
    int ranks[RANKS_NAMED], count = 0;
    format_rate(json_number(lowest(json_member(alone, "per_rank"), "value"), "value"), "GB/s",
                slowest, sizeof slowest);
    format_rate(json_number(together, "value"), "GB/s", all, sizeof all);
    cJSON_ArrayForEach (lane, json_member(entry, "per_rank"))
        if (json_number(lane, "kept") < SHARED_LINK_BELOW && count < RANKS_NAMED)
            ranks[count++] = json_int(lane, "rank");
    text_ranges(list, sizeof list, ranks, count);
    printf(" %-27.27s %-13s  %-13s %3.0f%%\n", json_text(together, "label"), slowest, all,
           100 * json_number(entry, "kept"));
    if (count)
        print_wrapped(stdout, "   ",
                      "rank%s %s slowed beside the others: a shared link, or host memory",
                      text_plural(count), list);
}

/* The first node's; the report has every node's. */
static void print_matrix(const cJSON *result)
{
    const cJSON *pairs = json_member(result, "pairs"), *pair = NULL, *lane = NULL;
    const char *host = json_text(pairs->child, "host");
    int ranks[MATRIX_MAX], count = 0;
    cJSON_ArrayForEach (lane, json_member(result, "per_rank"))
        if (json_is(lane, "host", host) && count < MATRIX_MAX)
            ranks[count++] = json_int(lane, "rank");
    const int width = count > 10 ? 3 : 6, decimals = count > 10 ? 0 : 1;
    print_wrapped(stdout, "",
                  "\n%s on %s in GB/s, from a row's rank to a column's (*: through the host)",
                  json_text(result, "label"), host);
    printf("%5s", "");
    for (int to = 0; to < count; to++)
        printf("%*d ", width, ranks[to]);
    for (int from = 0; from < count; from++) {
        printf("\n%4d ", ranks[from]);
        for (int to = 0; to < count; to++) {
            cJSON_ArrayForEach (pair, pairs)
                if (json_int(pair, "from") == ranks[from] && json_int(pair, "to") == ranks[to])
                    break;
            if (pair)
                printf("%*.*f%c", width, decimals, json_number(pair, "value"),
                       cJSON_IsTrue(json_member(pair, "direct")) ? ' ' : '*');
            else
                printf("%*s ", width, "-");
        }
    }
    putchar('\n');
}

/* Idling, and clocks that somebody set on purpose, hold nothing back. */
static void print_throttles(const cJSON *results)
{
    static const char *const reasons[] = {"power_cap", "hardware_slowdown", "thermal",
                                          "hardware_thermal", "power_brake"};
    for (int r = 0; r < COUNT_OF(reasons); r++) {
        const cJSON *result = NULL, *lane = NULL, *name = NULL, *first = NULL;
        int count = 0;
        cJSON_ArrayForEach (result, results) {
            bool hit = false;
            cJSON_ArrayForEach (lane, json_member(result, "per_rank")) {
                cJSON_ArrayForEach (name,
                                    json_member(json_member(lane, "telemetry"), "throttles")) {
                    if (cJSON_IsString(name) && strcmp(name->valuestring, reasons[r]) == 0) {
                        hit = true;
                        first = first ? first : lane;
                    }
                }
            }
            count += hit;
        }
        if (count)
            print_wrapped(stdout, "",
                          "Clocks were held down (%s) in %d result%s, first on rank %d on %s.",
                          reasons[r], count, text_plural(count), json_int(first, "rank"),
                          json_text(first, "host"));
    }
}

void print_devices(const cJSON *report)
{
    const cJSON *results = json_member(report, "results"), *item = NULL;
    print_limits(results);
    print_throttles(results);
    if (cJSON_GetArraySize(json_member(report, "links")) > 0)
        printf("\nDo GPUs share their way to the host?\n %-27s slowest alone  all together  kept\n",
               "workload");
    cJSON_ArrayForEach (item, json_member(report, "links"))
        print_link(item, results);
    cJSON_ArrayForEach (item, results)
        if (cJSON_GetArraySize(json_member(item, "pairs")) > 0)
            print_matrix(item);
}
