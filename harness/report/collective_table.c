/* The table's sections about collectives. Their length does not grow with the job. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "report/report.h"
#include "report/statistics.h"
#include "verdict/culprits.h"

enum { FINDINGS_SHOWN = 8 };

bool result_is_plain_collective(const cJSON *result)
{
    return json_member(result, "algbw") && json_is(result, "mode", "multi") &&
           json_int(result, "streams") == 1;
}

static void add_microseconds(double value, char *out, size_t size)
{
    if (isnan(value))
        text_append(out, size, " %8s", "-");
    else
        text_append(out, size, " %8.*f", value < 99.995 ? 2 : value < 9999.95 ? 1 : 0, value);
}

static void print_sizes(const cJSON *results)
{
    const cJSON *result = NULL;
    int widest = 0;
    cJSON_ArrayForEach (result, results)
        if (result_is_plain_collective(result) && json_int(result, "ranks") > widest)
            widest = json_int(result, "ranks");
    if (widest)
        printf("\nCollectives on %d ranks, in GB/s and microseconds\n %-32s %7s %7s %8s %8s %8s\n",
               widest, "workload", "algbw", "busbw", "time", "p50", "p99");
    cJSON_ArrayForEach (result, results) {
        char label[128], line[192];
        if (!result_is_plain_collective(result) || json_int(result, "ranks") != widest)
            continue;
        TEXT_SET(label, "%s%s", json_text(result, "label"),
                 json_is(result, "transport", "mpi") ? " mpi" : "");
        if (strlen(label) > 32) {
            print_wrapped(stdout, " ", "%s", label);
            label[0] = '\0';
        }
        const int decimals = json_number(result, "value") < 1 ? 4 : 2;
        TEXT_SET(line, " %-32s %7.*f %7.*f", label, decimals, json_number(result, "algbw"),
                 decimals, json_number(result, "value"));
        add_microseconds(json_number(result, "time_us"), line, sizeof line);
        add_microseconds(json_number(json_member(result, "latency"), "p50_us"), line, sizeof line);
        add_microseconds(json_number(json_member(result, "latency"), "p99_us"), line, sizeof line);
        puts(line);
    }
}

static bool same_row(const cJSON *a, const cJSON *b)
{
    return json_member(b, "groups") && json_is(a, "label", json_text(b, "label")) &&
           json_is(a, "grouping", json_text(b, "grouping")) &&
           json_is(a, "mode", json_text(b, "mode")) &&
           json_int(a, "streams") == json_int(b, "streams");
}

/* All rounds of pairs make one row. */
static void print_grouping(const cJSON *first)
{
    const cJSON *slowest = NULL, *group = NULL;
    double *values = NULL, fastest = 0;
    int count = 0;
    for (const cJSON *result = first; result; result = result->next) {
        const cJSON *groups = same_row(first, result) ? json_member(result, "groups") : NULL;
        values = reallocate(values, (size_t)count + (size_t)cJSON_GetArraySize(groups) + 1,
                            sizeof *values);
        cJSON_ArrayForEach (group, groups) {
            const double value = values[count++] = json_number(group, "value");
            fastest = fmax(fastest, value);
            slowest = !slowest || value < json_number(slowest, "value") ? group : slowest;
        }
    }
    char line[256];
    TEXT_SET(line, " %-20.20s %-10s %5d %7.3g %7.3g %7.3g %.17s", json_text(first, "label"),
             json_text(first, "grouping"), count, fastest, median(values, count),
             json_number(slowest, "value"), json_text(slowest, "name"));
    text_make_printable(line);
    puts(line);
    free(values);
}

static bool print_groups(const cJSON *results)
{
    const cJSON *result = NULL;
    bool any = false;
    cJSON_ArrayForEach (result, results) {
        const cJSON *first = results->child;
        if (!json_member(result, "groups"))
            continue;
        while (!same_row(result, first))
            first = first->next;
        if (!any)
            printf("\nWho is slow? (bus bandwidth of each group, in GB/s)\n %-20s %-10s count "
                   "fastest  median slowest\n",
                   "workload", "groups");
        any = true;
        if (first == result)
            print_grouping(result);
    }
    return any;
}

static void print_findings(const cJSON *list, const char *prefix, const char *end)
{
    const cJSON *finding = NULL;
    int count = 0;
    cJSON_ArrayForEach (finding, list)
        if (count++ < FINDINGS_SHOWN)
            print_wrapped(stdout, prefix, "%s%s", json_text(finding, "text"), end);
    if (count > FINDINGS_SHOWN)
        printf("... and %d more, which the report lists\n", count - FINDINGS_SHOWN);
}

static void print_network(const cJSON *results)
{
    const cJSON *result = NULL, *network = NULL;
    cJSON_ArrayForEach (result, results)
        network = json_member(result, "network") ? json_member(result, "network") : network;
    const cJSON *direct = json_member(network, "gpudirect_rdma");
    if (network)
        print_wrapped(stdout, "", "NCCL's network: %s; GPUDirect RDMA: %s.",
                      *json_text(network, "name") ? json_text(network, "name") : "unknown",
                      cJSON_IsTrue(direct)    ? "on"
                      : cJSON_IsFalse(direct) ? "off"
                                              : "unknown");
}

static const char *label_of_first_group(const cJSON *results)
{
    const cJSON *result = NULL;
    cJSON_ArrayForEach (result, results)
        if (groups_can_be_judged(result))
            break;
    return json_text(result, "label");
}

void print_collectives(const cJSON *report)
{
    const cJSON *results = json_member(report, "results"), *result = NULL;
    print_sizes(results);
    if (print_groups(results) && cJSON_GetArraySize(json_member(report, "culprits")) == 0) {
        bool apart = false;
        int counts[GROUPS_GIVEN] = {0};
        cJSON_ArrayForEach (result, results) {
            const int kind = text_index(grouping_names, json_text(result, "grouping"));
            apart |= groups_can_be_judged(result);
            if (kind >= 0 && groups_can_be_judged(result) &&
                json_is(result, "label", label_of_first_group(results)))
                counts[kind] += cJSON_GetArraySize(json_member(result, "groups"));
        }
        /* Two like groups, or the pairs of three nodes or of four GPUs. */
        const bool enough = counts[GROUPS_NODE] > 1 || counts[GROUPS_RAIL] > 1 ||
                            counts[GROUPS_NODE_PAIRS] >= 3 || counts[GROUPS_GPU_PAIRS] > 3;
        puts(!apart   ? "Ranks share GPUs or cores, so the groups get no verdict."
             : enough ? "Nobody stands out among the groups that were measured."
                      : "There are too few groups to hold against each other.");
    }
    print_findings(json_member(report, "culprits"), "SLOW: ", ".");
    print_network(results);
    print_findings(json_member(report, "fabric"), "Warning: ", "");
}
