#include "pure/judge/accept/judge.h"

#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/floors.h"
#include "pure/judge/accept/saved_terms.h"
#include "pure/judge/accept/steps.h"

/* A quick test within a node is required wherever the criteria set a floor for it. */
static void require_tests_with_rules(struct fleet *fleet)
{
    const cJSON *rule = NULL;
    cJSON_ArrayForEach (rule, json_member(fleet->criteria, "floors")) {
        const unsigned test = TEST_BIT(rule_test(rule)) & QUICK_TESTS & ~OUTBOUND_TESTS;
        for (int i = 0; i < fleet->node_count; i++)
            if (rule_covers(rule, &fleet->nodes[i]))
                fleet->nodes[i].required |= test;
    }
}

/* Without the user's criteria, those that the runs applied hold. Gives the date of such a run if
 * they do, or NULL. */
static const char *choose_criteria(struct fleet *fleet, const cJSON *given)
{
    const struct saved_criteria saved = saved_criteria_of(fleet);
    fleet->criteria = given ? given : saved.criteria;
    if (!given && saved.criteria)
        fleet_note(
            fleet,
            "Judged by the criteria that the run of %s applied. --criteria FILE replaces them.",
            saved.date);
    else if (!given && saved.hosts[0])
        fleet_note(fleet,
                   "No criteria were applied, because %s and %s were tested with different ones. "
                   "Choose with --criteria FILE.",
                   saved.hosts[0], saved.hosts[1]);
    else if (saved.hosts[0] || (saved.criteria && !cJSON_Compare(given, saved.criteria, true)))
        fleet_note(
            fleet,
            "Judged by --criteria, and not by the other criteria that are saved in the reports.");
    return given ? NULL : saved.date;
}

static cJSON *judge_fleet(struct fleet *fleet, struct terms terms)
{
    const char *criteria_date = choose_criteria(fleet, terms.criteria);
    /* A run's own criteria require no test that its --tests left out. */
    if (!terms.required && terms.criteria)
        require_tests_with_rules(fleet);
    note_scope(fleet);
    note_logs(fleet);
    note_corruption(fleet);
    judge_health(fleet);
    judge_versions(fleet);
    judge_gpus(fleet);
    judge_pcie(fleet);
    judge_nvlinks(fleet);
    judge_ports(fleet);
    judge_clocks(fleet);
    judge_speed(fleet);
    judge_uplinks(fleet);
    judge_faults(fleet);
    judge_host(fleet);
    judge_nic_faults(fleet);
    judge_searches(fleet);
    judge_leaves(fleet);
    judge_fabric(fleet);
    judge_rules(fleet);
    judge_links(fleet);
    judge_network(fleet);
    judge_nic_paths(fleet);
    weigh_proof(fleet);
    judge_missing_sweeps(fleet);
    judge_coverage(fleet);
    for (int i = 0; i < fleet->report_count; i++)
        if (fleet->reports[i].status == REPORT_INCOMPLETE)
            fleet_note(fleet, "The run of %s was cut short, or has not ended yet.",
                       fleet->reports[i].when);
    cJSON *acceptance = write_acceptance(fleet);
    if (criteria_date)
        json_add_text(json_member(acceptance, "terms"), "criteria_of_run", criteria_date);
    return acceptance;
}

/* The reports from `first` on that are of its run. */
static int run_length(const struct fleet *fleet, const struct view *first)
{
    const struct view *end = first;
    while (end < fleet->reports + fleet->report_count && strcmp(end->when, first->when) == 0)
        end++;
    return (int)(end - first);
}

/* The verdict that the run's report holds, or else the one that its files get by themselves. */
static cJSON *verdict_of_run(const struct view *run, int count, struct terms terms)
{
    for (int i = 0; i < count; i++)
        if (cJSON_IsObject(json_member(run[i].json, "acceptance")))
            return cJSON_CreateObjectReference(json_member(run[i].json, "acceptance")->child);
    const cJSON **reports = allocate((size_t)count, sizeof(cJSON *));
    for (int i = 0; i < count; i++)
        reports[i] = run[i].json;
    struct fleet fleet;
    terms.repaired = NULL;
    fleet_read(&fleet, reports, count, terms);
    cJSON *verdict = judge_fleet(&fleet, terms);
    fleet_free(&fleet);
    free(reports);
    return verdict;
}

static void add_history(cJSON *acceptance, const struct fleet *fleet, struct terms terms)
{
    const struct view *run = fleet->reports, *end = run + fleet->report_count;
    if (run_length(fleet, run) == fleet->report_count)
        return;
    for (; run < end; run += run_length(fleet, run)) {
        cJSON *verdict = verdict_of_run(run, run_length(fleet, run), terms);
        write_earlier_faults(acceptance, fleet, verdict, run->when);
        cJSON_Delete(verdict);
    }
}

cJSON *accept_judge_fleet(struct fleet *fleet, struct terms terms)
{
    cJSON *acceptance = judge_fleet(fleet, terms);
    add_history(acceptance, fleet, terms);
    return acceptance;
}

cJSON *accept_judge(const cJSON *const *reports, int count, struct terms terms)
{
    struct fleet fleet;
    fleet_read(&fleet, reports, count, terms);
    cJSON *acceptance = accept_judge_fleet(&fleet, terms);
    write_saved_verdicts(acceptance, &fleet);
    fleet_free(&fleet);
    return acceptance;
}

enum status acceptance_status(const cJSON *acceptance)
{
    return (enum status)json_int(acceptance, "exit_status");
}
