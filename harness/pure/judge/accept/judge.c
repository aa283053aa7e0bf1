#include "pure/judge/accept/judge.h"

#include "pure/judge/accept/floors.h"
#include "pure/judge/accept/steps.h"

/* A quick test within a node is required wherever the criteria set a floor for it. */
static void require_tests_with_rules(struct fleet *fleet)
{
    const cJSON *rule = NULL;
    cJSON_ArrayForEach (rule, json_member(fleet->criteria, "floors")) {
        const unsigned test = TEST_BIT(rule_test(rule)) & QUICK_TESTS & ~NETWORK_TESTS;
        for (int i = 0; i < fleet->node_count; i++)
            if (rule_covers(rule, &fleet->nodes[i]))
                fleet->nodes[i].required |= test;
    }
}

static const char *verdict_name(bool failed, bool untested)
{
    if (failed)
        return "FAIL";
    return untested ? "UNTESTED" : "PASS";
}

static enum status exit_status(const struct fleet *fleet, bool passed)
{
    if (fleet->worst_status != STATUS_OK)
        return fleet->worst_status;
    bool any_device = false;
    for (int i = 0; i < fleet->node_count; i++)
        any_device |= fleet->nodes[i].device_count > 0;
    if (!any_device)
        return STATUS_ENVIRONMENT;
    return passed ? STATUS_OK : STATUS_VERDICT;
}

/* Takes over the node's problems. */
static void write_node(cJSON *list, struct node *node)
{
    cJSON *out = json_add_object(list, NULL);
    json_add_text(out, "host", node->host);
    json_add_text(out, "verdict",
                  verdict_name(problems_have(node->problems, GRADE_FAIL),
                               problems_have(node->problems, GRADE_UNTESTED)));
    json_add_text(out, "model", node_model(node));
    json_add_count(out, "gpus", node->on_gpu ? node_gpu_count(node) : 0);
    tests_write(out, "tests", node_completed_tests(node));
    cJSON_AddItemToObject(out, "problems", node->problems);
    node->problems = NULL;
}

/* Takes over the fleet's problems, summaries and notes. */
static cJSON *write_acceptance(struct fleet *fleet)
{
    bool failed = problems_have(fleet->problems, GRADE_FAIL);
    bool untested = problems_have(fleet->problems, GRADE_UNTESTED) || fleet->node_count == 0;
    for (int i = 0; i < fleet->node_count; i++) {
        failed |= problems_have(fleet->nodes[i].problems, GRADE_FAIL);
        untested |= problems_have(fleet->nodes[i].problems, GRADE_UNTESTED);
    }
    cJSON *out = cJSON_CreateObject();
    json_add_count(out, "schema_version", ACCEPTANCE_VERSION);
    json_add_text(out, "verdict", verdict_name(failed, untested));
    json_add_count(out, "exit_status", exit_status(fleet, !failed && !untested));
    cJSON *nodes = cJSON_AddArrayToObject(out, "nodes");
    for (int i = 0; i < fleet->node_count; i++)
        write_node(nodes, &fleet->nodes[i]);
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
        require_tests_with_rules(&fleet);
    note_scope(&fleet);
    judge_health(&fleet);
    judge_versions(&fleet);
    judge_inventory(&fleet);
    judge_faults(&fleet);
    judge_clocks(&fleet);
    judge_speed(&fleet);
    judge_rules(&fleet);
    judge_links(&fleet);
    judge_network(&fleet);
    judge_coverage(&fleet);
    for (int i = 0; i < count; i++)
        if (fleet.reports[i].status == REPORT_INCOMPLETE)
            fleet_note(&fleet, "The run of %s was cut short, or has not ended yet.",
                       fleet.reports[i].when);
    cJSON *acceptance = write_acceptance(&fleet);
    fleet_free(&fleet);
    return acceptance;
}

enum status acceptance_status(const cJSON *acceptance)
{
    return (enum status)json_int(acceptance, "exit_status");
}
