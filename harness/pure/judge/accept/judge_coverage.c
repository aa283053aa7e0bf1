/* What was not tested: a node passes only if every required test ran on it. */
#include <string.h>

#include "pure/judge/accept/saved_terms.h"
#include "pure/judge/accept/steps.h"
#include "shared/base/text.h"

static struct problem not_run(enum test test, const struct device *device)
{
    return (struct problem){
        .grade = GRADE_UNTESTED, .test = test, .cause = CAUSE_NOT_RUN, .device = device};
}

static bool ran_on_some_device(const struct node *node, enum test test)
{
    for (int i = 0; i < node->device_count; i++)
        if (node->devices[i].measured & TEST_BIT(test))
            return true;
    return false;
}

static void name_missed_devices(struct fleet *fleet, struct node *node, enum test test)
{
    for (const struct device *d = node->devices; d < node->devices + node->device_count; d++) {
        if (d->measured & TEST_BIT(test) || device_is_untested(node, d))
            continue;
        if (node->skip_reasons[test])
            fleet_problem(fleet, node, not_run(test, d), "%s did not run on it: %s",
                          test_names[test], node->skip_reasons[test]);
        else
            fleet_problem(fleet, node, not_run(test, d), "%s did not run on it.", test_names[test]);
    }
}

static bool failed_in(const struct node *node, enum test test)
{
    for (int i = 0; i < node->problems.count; i++) {
        const struct problem *problem = &node->problems.items[i].problem;
        if (problem->test == test && problem->row && row_failed(problem->row))
            return true;
    }
    return false;
}

/* One problem for all the tests that no report gives a reason for. */
static void list_missing_tests(struct fleet *fleet, struct node *node, unsigned missing,
                               int nodes_left)
{
    const enum test first = __builtin_ctz(missing);
    const char *hint = "";
    if (node->logged_gpus)
        hint = ": the logs hold no finished run of it on this node";
    else if (!node->facts)
        hint = " in this report; --tests names the ones to require";
    else if (strcmp(verdict_in_run(node), "FAIL") == 0)
        hint = ": in its run it had failed, and was left out. Test it again";
    else if (failed_in(node, first))
        hint = " to its end, after the failure above. Test it again";
    else if (!(missing & ~NETWORK_TESTS) && problems_have(&fleet->problems, GRADE_FAIL))
        hint = " to its end: see the problems of the cluster";
    else if (!(missing & ~NETWORK_TESTS) && nodes_left < 2)
        hint = ": no other node was left to work with";
    else if (!(missing & ~NETWORK_TESTS) && node->runs > 1)
        hint = ": test it again, together with a node that passed";
    fleet_problem(fleet, node, not_run(first, NULL), "%s did not run%s.", tests_list(missing).text,
                  hint);
}

/* `nodes_left` counts the nodes that have not failed. */
static void judge_node(struct fleet *fleet, struct node *node, int nodes_left)
{
    if (!node->report) {
        fleet_problem(fleet, node, not_run(TEST_HEALTH, NULL),
                      "it was part of the job, but no report holds its results.");
        return;
    }
    if (date_is_before(node->report->when, node->named))
        fleet_problem(fleet, node, not_run(TEST_HEALTH, NULL),
                      "it was part of the job of %s, but its latest report is of %s.", node->named,
                      node->report->when);
    if (node->namesakes)
        fleet_problem(fleet, node,
                      (struct problem){.grade = GRADE_UNTESTED, .cause = CAUSE_DUPLICATE_HOST},
                      "%d machines have this host name, so their results are mixed. Next: %s",
                      node->namesakes + 1, causes[CAUSE_DUPLICATE_HOST].next_step);
    for (const struct device *d = node->devices; d < node->devices + node->device_count; d++)
        if (d->rank == NO_RANK && !device_is_untested(node, d))
            fleet_problem(fleet, node, not_run(TEST_HEALTH, d),
                          "no rank was placed on it: start a rank for each GPU.");
    /* Not every node of a leaf has a partner in another, and the uplinks are not its own. */
    const unsigned incomplete =
        node->required & ~(node_completed_tests(node) | node->excused | TEST_BIT(TEST_UPLINKS));
    unsigned missing = 0;
    for (enum test test = 0; test < TEST_COUNT; test++) {
        if (!(incomplete & TEST_BIT(test)) || !test_applies(test, node))
            continue;
        if (ran_on_some_device(node, test) || (test == TEST_NIC && has_problem_in(node, test)))
            name_missed_devices(fleet, node, test);
        else if (test != TEST_HEALTH && node->skip_reasons[test])
            fleet_problem(fleet, node, not_run(test, NULL), "%s did not run: %s", test_names[test],
                          node->skip_reasons[test]);
        else
            missing |= TEST_BIT(test);
    }
    if (missing)
        list_missing_tests(fleet, node, missing, nodes_left);
    if (date_is_before(node->finished_on, node->report->when) &&
        !problems_have(&node->problems, GRADE_UNTESTED))
        fleet_problem(fleet, node, not_run(TEST_HEALTH, NULL),
                      "its run was cut short, or has not ended yet.");
}

/* What shows a node to be slow is in the other nodes' reports, so it must not pass because some of
 * those are lost. Its own report has the verdict that it got when they were all there. */
static void judge_lost_comparisons(struct fleet *fleet, struct peers peers)
{
    for (int i = 0; i < peers.count; i++) {
        struct node *node = peers.nodes[i];
        if (!node->job_lacks_reports || problems_have(&node->problems, GRADE_FAIL) ||
            problems_have(&node->problems, GRADE_UNTESTED))
            continue;
        const char *earlier = json_text(json_member(node->report->json, "accept"), "verdict");
        if (*earlier && strcmp(earlier, "PASS") != 0)
            fleet_problem(fleet, node, not_run(TEST_HEALTH, NULL),
                          "its verdict was %s when all its job's reports were there, and some of "
                          "them are missing here.",
                          earlier);
        else if (!*earlier && peers.count == 1)
            fleet_problem(fleet, node, not_run(TEST_HEALTH, NULL),
                          "reports of its job are missing, and no other node is left to compare "
                          "it with.");
    }
}

void judge_coverage(struct fleet *fleet)
{
    int nodes_left = 0;
    for (int i = 0; i < fleet->node_count; i++)
        nodes_left += !problems_have(&fleet->nodes[i].problems, GRADE_FAIL);
    for (int i = 0; i < fleet->node_count; i++)
        if (!problems_have(&fleet->nodes[i].problems, GRADE_FAIL))
            judge_node(fleet, &fleet->nodes[i], nodes_left);
    fleet_for_each_peers(fleet, SAME_MODEL_AND_COUNT, judge_lost_comparisons);
}

void note_scope(struct fleet *fleet)
{
    unsigned required = 0, applicable = 0;
    bool on_cpu = false, only_logs = true;
    for (const struct node *node = fleet->nodes; node < fleet->nodes + fleet->node_count; node++) {
        on_cpu |= !node->on_gpu;
        only_logs &= node->logged_gpus > 0;
        if (node->device_count)
            required |= node->required;
        applicable |= node_applicable_tests(node);
    }
    if (on_cpu)
        fleet_note(fleet, "This is the CPU backend: no GPU was tested.");
    if (!required)
        return;
    const unsigned impossible = required & ~applicable & ~FABRIC_TESTS;
    const unsigned left_out = QUICK_TESTS & ~OUTBOUND_TESTS & applicable & ~required;
    if (required & ~applicable & TEST_BIT(TEST_NIC))
        fleet_note(fleet, "Not applicable without GPUs and an RDMA fabric: nic.");
    if (impossible)
        fleet_note(fleet, "Not applicable without %s on a node: %s.",
                   on_cpu ? "GPUs or a second rank" : "a second GPU", tests_list(impossible).text);
    if (left_out && only_logs)
        fleet_note(fleet,
                   "The logs do not show: %s. To test those, run gpubench accept on the nodes.",
                   tests_list(left_out).text);
    else if (left_out && !(left_out & ~ADDED_TESTS))
        fleet_note(fleet, "Not part of this run: %s.", tests_list(left_out).text);
    else if (left_out)
        fleet_note(fleet, "Left out by --tests: %s.", tests_list(left_out).text);
    if (fleet->node_count == 1 && fleet->nodes->best_value[TEST_NIC] && !(required & NETWORK_TESTS))
        fleet_note(fleet, "Its adapters were tested against each other. The network between nodes "
                          "was not tested: that takes a second node.");
    else if (!(required & NETWORK_TESTS) && !fleet->nodes->best_value[TEST_NIC])
        fleet_note(fleet, fleet->node_count > 1
                              ? "The network between the nodes was not tested."
                              : "The network was not tested: that takes a second node.");
}
