/* Results that were wrong, crashed, hung or were skipped, and whose fault that is. */
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/judge.h"
#include "shared/base/causes.h"
#include "shared/base/text.h"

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

static int blamed_on(const cJSON *result, const struct node *node)
{
    const cJSON *lane = NULL;
    int count = 0;
    cJSON_ArrayForEach (lane, json_member(result, "blamed"))
        count += json_is(lane, "host", node->host);
    return count;
}

/* In a collective one rank's hang or bad data reaches all, so several blamed name only a node. */
static void blame_node(struct fleet *fleet, const cJSON *result, struct node *node)
{
    const cJSON *lane = NULL;
    struct problem problem = problem_of(result, GRADE_FAIL);
    char text[FAILURE_TEXT_MAX];
    const int count = blamed_on(result, node);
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

/* A pair that used only some of its GPUs does not clear it in one that used more. */
static bool is_cleared(const struct node *node, const cJSON *result)
{
    return test_of(result) == TEST_PAIRS && node->paired ? node->paired >= blamed_on(result, node)
                                                         : node->measured & NETWORK_TESTS;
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
        const bool cleared = is_cleared(nodes[i], result);
        suspects += !cleared;
        suspect = cleared ? suspect : nodes[i];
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
        if (!is_cleared(nodes[i], result))
            fleet_problem(fleet, nodes[i], problem_of(result, GRADE_UNTESTED),
                          "between %s: %s Any of them may be the cause: pair each with a node that "
                          "passed.",
                          others, text);
}

/* How a test went over all its attempts. An attempt ends at its first fault, so a cause that is
 * common to all may strike one node at a time. */
struct toll {
    int entered;       /* the most nodes in one attempt */
    int crashed, hung; /* nodes */
    int passed;        /* nodes, on one of their devices at least */
    const struct node *last_passed;
};

static int count_struck(const struct fleet *fleet, enum test test, bool hung, int *entered)
{
    bool *struck = allocate((size_t)fleet->node_count, sizeof *struck);
    const cJSON *result = NULL, *lane = NULL;
    int count = 0;
    for (int i = 0; i < fleet->report_count; i++) {
        cJSON_ArrayForEach (result, json_member(fleet->reports[i], "results")) {
            if (!json_is(result, "status", hung ? "timeout" : "crashed") || test_of(result) != test)
                continue;
            *entered = json_int(result, "nodes") > *entered ? json_int(result, "nodes") : *entered;
            cJSON_ArrayForEach (lane, json_member(result, "blamed")) {
                const struct node *node = fleet_node(fleet, json_text(lane, "host"));
                if (node && !struck[node - fleet->nodes]) {
                    struck[node - fleet->nodes] = true;
                    count++;
                }
            }
        }
    }
    free(struck);
    return count;
}

static struct toll take_toll(const struct fleet *fleet, enum test test)
{
    struct toll toll = {0};
    toll.crashed = count_struck(fleet, test, false, &toll.entered);
    toll.hung = count_struck(fleet, test, true, &toll.entered);
    for (const struct node *node = fleet->nodes; node < fleet->nodes + fleet->node_count; node++) {
        if (node->measured & TEST_BIT(test) || node->fastest[test]) {
            toll.passed++;
            toll.last_passed = node;
        }
    }
    return toll;
}

/* ncclSystemError, ncclInvalidArgument and ncclInvalidUsage: a full /dev/shm, a wrong interface, a
 * bad setting. */
static bool is_refused_by_nccl(const cJSON *result)
{
    const char *reason = json_text(result, "reason");
    return json_is(result, "phase", phase_name(PHASE_CONNECT)) &&
           (strstr(reason, "(NCCL error 2)") || strstr(reason, "(NCCL error 4)") ||
            strstr(reason, "(NCCL error 5)"));
}

/* Why the job is likelier to be at fault than the nodes, or NULL. */
static const char *common_cause(const cJSON *result, struct node **nodes, int count,
                                const struct toll *toll)
{
    if (strstr(json_text(result, "reason"), UNCONFINE_REMEDY))
        return "Each task is confined to its own GPU: " UNCONFINE_REMEDY;
    if (count == 0 || json_is(result, "status", "wrong") || (count > 1 && crosses_nodes(result)))
        return NULL;
    const int alike = json_is(result, "status", "timeout") ? toll->hung : toll->crashed;
    /* Between nodes, the last one is left without a partner to fail with. */
    if ((count > 1 && count == json_int(result, "nodes")) ||
        (!toll->passed && alike > 1 && alike >= toll->entered - crosses_nodes(result)))
        return "Every node failed alike, so look at the job's settings first.";
    const bool other_passed = toll->passed > 1 || (toll->passed && toll->last_passed != nodes[0]);
    if (is_refused_by_nccl(result) && !other_passed)
        return "No other node passed this test, so look at the job's settings first; "
               "NCCL_DEBUG=WARN shows more.";
    return NULL;
}

static void judge_fault(struct fleet *fleet, const cJSON *result, const struct toll *tolls)
{
    struct node **nodes = NULL;
    const int count = blamed_nodes(fleet, result, &nodes);
    const char *common = common_cause(result, nodes, count, &tolls[test_of(result)]);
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
    struct toll tolls[TEST_COUNT];
    for (enum test test = 0; test < TEST_COUNT; test++)
        tolls[test] = take_toll(fleet, test);
    for (int i = 0; i < fleet->report_count; i++) {
        const cJSON *report = fleet->reports[i], *item = NULL;
        cJSON_ArrayForEach (item, json_member(report, "results")) {
            if (json_is(item, "status", "skipped"))
                keep_reason(fleet, report, item);
            else if (!json_is(item, "status", "ok"))
                judge_fault(fleet, item, tolls);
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
