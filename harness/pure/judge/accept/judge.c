#include "pure/judge/accept/judge.h"

#include <string.h>

#include "pure/judge/accept/floors.h"
#include "shared/base/text.h"

static bool was_measured(const struct node *node, enum test test)
{
    if (tests[test].scope != SCOPE_GPU)
        return node->measured & TEST_BIT(test);
    bool all = node->device_count > 0;
    for (int i = 0; i < node->device_count; i++)
        all = all && node->devices[i].measured & TEST_BIT(test);
    return all;
}

static bool has_problem(const struct node *node, const struct device *device)
{
    const cJSON *problem = NULL;
    cJSON_ArrayForEach (problem, node->problems)
        if (json_is(problem, "grade", "untested") && json_is(problem, "uuid", device->uuid))
            return true;
    return false;
}

/* True if the test ran on some of the node's devices; the others are then named. */
static bool judge_gaps(struct fleet *fleet, struct node *node, enum test test)
{
    const struct device *end = node->devices + node->device_count;
    bool some = false;
    for (const struct device *d = node->devices; d < end; d++)
        some |= d->measured & TEST_BIT(test);
    for (const struct device *d = node->devices; some && d < end; d++)
        if (!(d->measured & TEST_BIT(test)) && !has_problem(node, d))
            fleet_problem(fleet, node, (struct problem){GRADE_UNTESTED, test, "not-run", d},
                          "%s did not run on it%s%s", test_names[test],
                          node->skipped[test] ? ": " : ".",
                          node->skipped[test] ? node->skipped[test] : "");
    return some;
}

/* Tests that have no reason of their own are listed together. */
static void judge_coverage(struct fleet *fleet, struct node *node, int sound_nodes)
{
    struct problem problem = {GRADE_UNTESTED, TEST_HEALTH, "not-run"};
    if (!node->reported) {
        fleet_problem(fleet, node, problem,
                      "it was part of the job, but no report holds its results.");
        return;
    }
    for (const struct device *d = node->devices; d < node->devices + node->device_count; d++)
        if (d->rank < 0 && !has_problem(node, d))
            fleet_problem(fleet, node, (struct problem){GRADE_UNTESTED, TEST_HEALTH, "not-run", d},
                          "no rank was placed on it: start a rank for each GPU.");
    char names[256] = "";
    unsigned missing = 0;
    for (enum test test = 0; test < TEST_COUNT; test++) {
        if (!(node->required & TEST_BIT(test)) || !test_applies(test, node) ||
            was_measured(node, test) || judge_gaps(fleet, node, test))
            continue;
        if (test != TEST_HEALTH && node->skipped[test]) {
            fleet_problem(fleet, node, (struct problem){GRADE_UNTESTED, test, "not-run"},
                          "%s did not run: %s", test_names[test], node->skipped[test]);
            continue;
        }
        problem.test = missing ? problem.test : test;
        missing |= TEST_BIT(test);
        TEXT_ADD(names, "%s%s", *names ? ", " : "", test_names[test]);
    }
    if (missing)
        fleet_problem(fleet, node, problem, "%s did not run%s.", names,
                      !node->facts ? " in this report; --tests names the ones to require"
                      : !(missing & ~NETWORK_TESTS) && sound_nodes < 2
                          ? ": no other node was left to work with"
                          : "");
    if (!node->finished && !problems_have(node->problems, GRADE_UNTESTED))
        fleet_problem(fleet, node, problem, "its run was cut short, or has not ended yet.");
}

static void note_scope(struct fleet *fleet)
{
    unsigned required = 0, applied = 0;
    bool on_cpu = false;
    for (const struct node *node = fleet->nodes; node < fleet->nodes + fleet->node_count; node++) {
        on_cpu |= !node->on_gpu;
        required |= node->device_count ? node->required : 0;
        for (enum test test = 0; test < TEST_COUNT; test++)
            applied |= test_applies(test, node) ? TEST_BIT(test) : 0;
    }
    char idle[256] = "", unasked[256] = "";
    for (int test = 0; required && test < TEST_COUNT; test++) {
        if (required & ~applied & TEST_BIT(test))
            TEXT_ADD(idle, "%s%s", *idle ? ", " : "", test_names[test]);
        if (QUICK_TESTS & ~NETWORK_TESTS & applied & ~required & TEST_BIT(test))
            TEXT_ADD(unasked, "%s%s", *unasked ? ", " : "", test_names[test]);
    }
    if (on_cpu)
        fleet_note(fleet, "This is the CPU backend: no GPU was tested.");
    if (*idle)
        fleet_note(fleet, "Not applicable, for want of %s on a node: %s.",
                   on_cpu ? "GPUs or a second rank" : "a second GPU", idle);
    if (*unasked)
        fleet_note(fleet, "Left out by --tests: %s.", unasked);
    if (fleet->node_count > 1 && required && !(required & NETWORK_TESTS))
        fleet_note(fleet, "The network between the nodes was not tested.");
}

/* What the criteria set a floor for is required, unless the user has named the tests. */
static void require_rules(struct fleet *fleet)
{
    const cJSON *rule = NULL;
    cJSON_ArrayForEach (rule, json_member(fleet->criteria, "floors")) {
        const unsigned test = TEST_BIT(text_index(test_names, json_text(rule, "test")));
        for (int i = 0; test & QUICK_TESTS & ~NETWORK_TESTS && i < fleet->node_count; i++)
            fleet->nodes[i].required |= rule_covers(rule, &fleet->nodes[i]) ? test : 0;
    }
}

static const char *verdict_of(const cJSON *problems)
{
    return problems_have(problems, GRADE_FAIL)       ? "FAIL"
           : problems_have(problems, GRADE_UNTESTED) ? "UNTESTED"
                                                     : "PASS";
}

static void add_node(cJSON *list, struct node *node)
{
    cJSON *out = json_add_object(list, NULL);
    json_add_text(out, "host", node->host);
    json_add_text(out, "verdict", verdict_of(node->problems));
    json_add_text(out, "model", node_model(node));
    json_add_count(out, "gpus", node->on_gpu ? node_width(node) : 0);
    unsigned ran = 0;
    for (enum test test = 0; test < TEST_COUNT; test++)
        ran |= was_measured(node, test) ? TEST_BIT(test) : 0;
    tests_write(out, "tests", ran);
    cJSON_AddItemToObject(out, "problems", node->problems);
    node->problems = NULL;
}

static cJSON *conclude(struct fleet *fleet)
{
    bool failed = problems_have(fleet->problems, GRADE_FAIL), usable = false;
    bool untested = problems_have(fleet->problems, GRADE_UNTESTED) || fleet->node_count == 0;
    for (int i = 0; i < fleet->node_count; i++) {
        failed |= problems_have(fleet->nodes[i].problems, GRADE_FAIL);
        untested |= problems_have(fleet->nodes[i].problems, GRADE_UNTESTED);
        usable |= fleet->nodes[i].device_count > 0;
    }
    cJSON *out = cJSON_CreateObject();
    json_add_count(out, "schema_version", ACCEPTANCE_VERSION);
    json_add_text(out, "verdict", failed ? "FAIL" : untested ? "UNTESTED" : "PASS");
    json_add_count(out, "exit_status",
                   fleet->gravest       ? fleet->gravest
                   : !usable            ? STATUS_ENVIRONMENT
                   : failed || untested ? STATUS_VERDICT
                                        : STATUS_OK);
    cJSON *nodes = cJSON_AddArrayToObject(out, "nodes");
    for (int i = 0; i < fleet->node_count; i++)
        add_node(nodes, &fleet->nodes[i]);
    cJSON_AddItemToObject(out, "problems", fleet->problems);
    cJSON_AddItemToObject(out, "figures", fleet->summaries);
    cJSON_AddItemToObject(out, "notes", fleet->notes);
    fleet->problems = fleet->summaries = fleet->notes = NULL;
    return out;
}

cJSON *accept_judge(const cJSON *const *reports, int count, const cJSON *criteria,
                    unsigned required)
{
    struct fleet fleet;
    fleet_read(&fleet, reports, count, criteria, required);
    if (!required)
        require_rules(&fleet);
    note_scope(&fleet);
    judge_health(&fleet);
    judge_inventory(&fleet);
    judge_faults(&fleet);
    judge_clocks(&fleet);
    judge_speed(&fleet);
    judge_links(&fleet);
    judge_network(&fleet);

    int sound = 0;
    for (int i = 0; i < fleet.node_count; i++)
        sound += !problems_have(fleet.nodes[i].problems, GRADE_FAIL);
    for (int i = 0; i < fleet.node_count; i++)
        if (!problems_have(fleet.nodes[i].problems, GRADE_FAIL))
            judge_coverage(&fleet, &fleet.nodes[i], sound);
    for (int i = 0; i < count; i++)
        if (json_is(reports[i], "status", "incomplete"))
            fleet_note(&fleet, "The run of %s was cut short, or has not ended yet.",
                       json_text(json_member(reports[i], "run"), "when"));
    cJSON *acceptance = conclude(&fleet);
    fleet_free(&fleet);
    return acceptance;
}

enum status acceptance_status(const cJSON *acceptance)
{
    return (enum status)json_int(acceptance, "exit_status");
}
