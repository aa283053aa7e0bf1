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

cJSON *accept_judge(const cJSON *const *reports, int count, struct terms terms)
{
    struct fleet fleet;
    fleet_read(&fleet, reports, count, terms);
    if (!terms.required)
        require_tests_with_rules(&fleet);
    note_scope(&fleet);
    judge_health(&fleet);
    judge_versions(&fleet);
    judge_gpus(&fleet);
    judge_pcie(&fleet);
    judge_nvlinks(&fleet);
    judge_ports(&fleet);
    judge_clocks(&fleet);
    judge_speed(&fleet);
    judge_faults(&fleet);
    judge_rules(&fleet);
    judge_links(&fleet);
    judge_network(&fleet);
    weigh_proof(&fleet);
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
