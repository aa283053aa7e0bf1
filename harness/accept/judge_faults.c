/* Results that were wrong, crashed, hung or were skipped, and whose fault that is. */
#include <stdlib.h>
#include <string.h>

#include "accept/judge.h"
#include "base/text.h"
#include "plan/plan.h"

static struct problem problem_of(const cJSON *result, enum grade grade)
{
    return (struct problem){grade, test_of(result),
                            json_is(result, "status", "wrong")     ? "wrong-result"
                            : json_is(result, "status", "timeout") ? "hang"
                                                                   : "crash"};
}

/* A reason has a line for each of the first ranks, and then advice. Gives the line about this
 * device, or else the first, without the rank's name. */
static void what_happened(const cJSON *result, const struct device *device, char *out, size_t size)
{
    const char *reason = json_text(result, "reason"), *own = NULL;
    if (device && device->uuid[0])
        own = strstr(reason, device->uuid);
    const char *start = own ? own : reason, *colon = strstr(start, ": ");
    const size_t length = strcspn(start, "\n");
    start = colon && colon < start + length && text_starts(reason, "rank ") ? colon + 2 : start;
    text_format(out, size, "%.*s", (int)strcspn(start, "\n"), start);
    if (!*out)
        text_format(out, size, "%s: %s.", json_text(result, "workload"),
                    json_text(result, "status"));
}

/* In a collective one rank's hang or bad data reaches all, so several blamed name only a node. */
static void blame_node(struct fleet *fleet, const cJSON *result, struct node *node)
{
    const cJSON *lane = NULL;
    struct problem problem = problem_of(result, GRADE_FAIL);
    char text[FAILURE_TEXT_MAX];
    int count = 0;
    cJSON_ArrayForEach (lane, json_member(result, "blamed"))
        count += json_is(lane, "host", node->host);
    const bool spreads = *json_text(result, "transport") || problem.test == TEST_PEER;
    if (count > 1 && spreads) {
        what_happened(result, NULL, text, sizeof text);
        fleet_problem(fleet, node, problem, "%s Any of %d ranks on it may be the cause.", text,
                      count);
        return;
    }
    cJSON_ArrayForEach (lane, json_member(result, "blamed")) {
        if (!json_is(lane, "host", node->host))
            continue;
        problem.device = node_device(node, lane);
        what_happened(result, problem.device, text, sizeof text);
        fleet_problem(fleet, node, problem, "%s", text);
    }
}

/* The distinct nodes of the blamed ranks. The caller frees them. */
static int blamed_nodes(const struct fleet *fleet, const cJSON *result, struct node ***nodes)
{
    const cJSON *lanes = json_member(result, "blamed"), *lane = NULL;
    int count = 0;
    *nodes = allocate((size_t)cJSON_GetArraySize(lanes), sizeof(struct node *));
    cJSON_ArrayForEach (lane, lanes) {
        struct node *node = fleet_node(fleet, json_text(lane, "host"));
        if (node && (count == 0 || (*nodes)[count - 1] != node))
            (*nodes)[count++] = node;
    }
    return count;
}

/* True if the ranks of different nodes depended on each other. */
static bool crosses_nodes(const cJSON *result)
{
    return *json_text(result, "transport") && !json_is(result, "grouping", "node") &&
           !json_is(result, "phase", "start-up") && !json_is(result, "phase", "prepare");
}

static bool is_cleared(const struct node *node)
{
    return node->measured & NETWORK_TESTS;
}

/* A node that has worked with another is cleared; if that leaves one, it is the cause. */
static void judge_shared(struct fleet *fleet, const cJSON *result, struct node **nodes, int count)
{
    struct node *suspect = NULL;
    char text[FAILURE_TEXT_MAX], others[256] = "";
    int suspects = 0;
    what_happened(result, NULL, text, sizeof text);
    for (int i = 0; i < count; i++) {
        if (i < 4)
            TEXT_ADD(others, "%s%s", i ? ", " : "", nodes[i]->host);
        suspects += !is_cleared(nodes[i]);
        suspect = is_cleared(nodes[i]) ? suspect : nodes[i];
    }
    if (count > 4)
        TEXT_ADD(others, " and %d more", count - 4);
    if (suspects == 0)
        fleet_problem(fleet, NULL, problem_of(result, GRADE_FAIL),
                      "between %s: %s Each of them worked in another test, so look at the network.",
                      others, text);
    else if (suspects == 1)
        fleet_problem(fleet, suspect, problem_of(result, GRADE_FAIL),
                      "between %s: %s It alone of these never worked with another node.", others,
                      text);
    for (int i = 0; suspects > 1 && i < count; i++)
        if (!is_cleared(nodes[i]))
            fleet_problem(fleet, nodes[i], problem_of(result, GRADE_UNTESTED),
                          "between %s: %s Any of them may be the cause: pair each with a node that "
                          "passed.",
                          others, text);
}

/* Why the job is likelier to be at fault than the nodes, or NULL. */
static const char *common_cause(const cJSON *result, int nodes)
{
    if (strstr(json_text(result, "reason"), UNCONFINE_REMEDY))
        return "Each task is confined to its own GPU: " UNCONFINE_REMEDY;
    if (nodes > 1 && nodes == json_int(result, "nodes") && !crosses_nodes(result) &&
        !json_is(result, "status", "wrong"))
        return "Every node failed alike, so look at the job's settings first.";
    return NULL;
}

static void judge_fault(struct fleet *fleet, const cJSON *result)
{
    struct node **nodes = NULL;
    const int count = blamed_nodes(fleet, result, &nodes);
    const char *common = common_cause(result, count);
    char text[FAILURE_TEXT_MAX];
    what_happened(result, NULL, text, sizeof text);
    if (fleet->gravest != STATUS_WRONG)
        fleet->gravest = json_is(result, "status", "wrong") ? STATUS_WRONG : STATUS_FAULT;
    if (count == 0)
        fleet_problem(fleet, NULL, problem_of(result, GRADE_FAIL), "%s: %s",
                      json_text(result, "id"), json_text(result, "reason"));
    else if (common)
        for (int i = 0; i < count; i++)
            fleet_problem(fleet, nodes[i], problem_of(result, GRADE_UNTESTED), "%s %s", text,
                          common);
    else if (count > 1 && crosses_nodes(result))
        judge_shared(fleet, result, nodes, count);
    else
        for (int i = 0; i < count; i++)
            blame_node(fleet, result, nodes[i]);
    free(nodes);
}

static void keep_reason(struct fleet *fleet, const cJSON *report, const cJSON *result)
{
    const cJSON *rank = NULL;
    cJSON_ArrayForEach (rank, json_member(report, "ranks"))
        fleet_node(fleet, json_text(rank, "host"))->skipped[test_of(result)] =
            json_text(result, "reason");
}

void judge_faults(struct fleet *fleet)
{
    for (int i = 0; i < fleet->report_count; i++) {
        const cJSON *report = fleet->reports[i], *item = NULL;
        cJSON_ArrayForEach (item, json_member(report, "results")) {
            if (json_is(item, "status", "skipped"))
                keep_reason(fleet, report, item);
            else if (!json_is(item, "status", "ok"))
                judge_fault(fleet, item);
        }
        cJSON_ArrayForEach (item, json_member(report, "errors")) {
            fleet->gravest = fleet->gravest ? fleet->gravest : STATUS_FAULT;
            /* It starts as lane_describe has it. */
            char host[256] = "";
            const char *on = strstr(item->valuestring, " on ");
            if (on && text_starts(item->valuestring, "rank "))
                TEXT_SET(host, "%.*s", (int)strcspn(on + 4, ","), on + 4);
            fleet_problem(fleet, *host ? fleet_node(fleet, host) : NULL,
                          (struct problem){GRADE_FAIL, TEST_HEALTH, "crash"}, "%s",
                          item->valuestring);
        }
    }
}
