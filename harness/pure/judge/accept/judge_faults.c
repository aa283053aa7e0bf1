/* Results that were wrong, crashed, hung or were skipped. */
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/blame.h"
#include "pure/judge/accept/repairs.h"
#include "pure/judge/accept/steps.h"
#include "shared/base/name_list.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

enum { HOSTS_NAMED = 4 };
/* A sound GPU may pause for longer than this, as when it loads a library. */
#define LEAST_TIMEOUT_SECONDS 1.0

static bool timeout_is_too_short(const struct view *report)
{
    const cJSON *options = json_member(json_member(report->json, "run"), "options");
    double seconds = 0;
    return *json_text(options, "timeout") &&
           parse_seconds(json_text(options, "timeout"), &seconds) == STATUS_OK &&
           seconds < LEAST_TIMEOUT_SECONDS;
}

/* Logs do not say which of two runs was the later, and people repeat a run that went wrong. */
static bool also_finished_in_logs(const struct fleet *fleet, struct failed_result result,
                                  const struct node *node)
{
    if (!result.row->imported || result.row->nodes > 1)
        return false;
    for (const struct figure *f = fleet->figures; f < fleet->figures + fleet->figure_count; f++)
        if (f->node == node && f->report == result.report && !f->partner &&
            f->conditions.gpus == result.row->ranks &&
            strcmp(f->row->workload, result.row->workload) == 0)
            return true;
    return false;
}

/* Where the node is spared, it says why, since the verdict alone does not. */
static void report_incident(struct fleet *fleet, struct failed_result result, struct node *node,
                            struct problem problem, const char *what)
{
    const struct advice advice = failure_advice(problem.root, false);
    char logged[FAILURE_TEXT_MAX];
    if (result.row->imported) {
        TEXT_SET(logged, "%s, at %s: %s%s", result.row->workload, problem.source, what,
                 *what && what[strlen(what) - 1] == '.' ? "" : ".");
        what = logged;
    }
    if (!may_be_nodes_fault(problem.root.cause)) {
        fleet_problem(fleet, node, problem, "%s That does not count against the node: %s. Next: %s",
                      what, advice.meaning, advice.next_step);
    } else if (problem.cause == CAUSE_HANG && timeout_is_too_short(result.report)) {
        problem.grade = GRADE_UNTESTED;
        fleet_problem(fleet, node, problem,
                      "%s A sound node may pause that long: give a longer --timeout.", what);
    } else if (!causes[problem.cause].lasts && !causes[problem.root.cause].lasts &&
               also_finished_in_logs(fleet, result, node)) {
        problem.grade = GRADE_UNTESTED;
        fleet_problem(fleet, node, problem,
                      "%s The logs also hold a run of it that finished: test it again.", what);
    } else {
        fleet_problem(fleet, node, problem, "%s", what);
    }
}

/* Blames each of the node's ranks. But in a collective one rank's hang or bad data reaches all, so
 * there, several blamed ranks point only to their node. */
static void blame_node(struct fleet *fleet, struct failed_result result,
                       const struct blamed_node *blamed)
{
    const struct row *row = result.row;
    const bool spreads = *row->transport || test_of(row) == TEST_PEER;
    if (spreads && blamed->rank_count > 1) {
        char what[FAILURE_TEXT_MAX];
        TEXT_SET(what, "%s", blamed->incident.what);
        if (!row->imported && may_be_nodes_fault(blamed->incident.failure.cause))
            TEXT_ADD(what, " Any of %d ranks on it may be the cause.", blamed->rank_count);
        report_incident(fleet, result, blamed->node,
                        failure_problem(result, blamed->incident, GRADE_FAIL), what);
        return;
    }
    for (int i = 0; i < blamed->rank_count; i++) {
        const struct view_blamed *rank = blamed->ranks[i];
        const struct incident incident = incident_of_rank(row, rank);
        struct problem problem = failure_problem(result, incident, GRADE_FAIL);
        problem.device = row->imported ? node_device_at(blamed->node, json_text(rank->json, "pci"))
                                       : node_device(blamed->node, rank->uuid, rank->rank);
        report_incident(fleet, result, blamed->node, problem, incident.what);
    }
}

/* How each node stands by a set of pairs. */
struct run_standings {
    struct pair_set set;
    enum standing *by_node;
};

static void add_finished_pairs(const struct fleet *fleet, const struct figure *figures, int count,
                               struct pair_set set, struct pair_list *pairs)
{
    for (const struct figure *f = figures; f < figures + count; f++) {
        if (!f->partner || (f->row->imported && !f->at_largest_size) ||
            !pair_set_holds(set, f->report, f->row))
            continue;
        if (f->node < f->partner || !f->partner->report) /* the partner has the same figure */
            pair_list_add(pairs, (struct pair){.ends = {(int)(f->node - fleet->nodes),
                                                        (int)(f->partner - fleet->nodes)},
                                               .bad = f->slow_pair});
    }
}

static void turn_to_run(const struct fleet *fleet, struct run_standings *run,
                        struct failed_result result)
{
    const struct pair_set set = {result.report, result.row};
    if (run->by_node && pair_sets_are_one(run->set, set))
        return;
    struct pair_list pairs = {0};
    add_finished_pairs(fleet, fleet->figures, fleet->figure_count, set, &pairs);
    add_finished_pairs(fleet, fleet->unlike_pairs, fleet->unlike_count, set, &pairs);
    add_unfinished_pairs(fleet, set, &pairs);
    free(run->by_node);
    *run = (struct run_standings){set, standings_in_set(fleet, set, pairs)};
    free(pairs.items);
}

/* A node that is not in the clear is at least a suspect. A pair that used only some of its GPUs
 * does not clear it in one that used more. */
static enum standing standing_of(const struct fleet *fleet, const struct run_standings *run,
                                 const struct row *row, const struct blamed_node *blamed)
{
    const struct node *node = blamed->node;
    const enum standing by_pairs = run->by_node[node - fleet->nodes];
    const bool worked = test_of(row) == TEST_PAIRS ? node->paired_gpus >= blamed->rank_count
                                                   : node->measured & NETWORK_TESTS;
    return by_pairs == STANDING_CLEAR && !worked ? STANDING_SUSPECT : by_pairs;
}

static void name_hosts(const struct blame *blame, char *out, size_t size)
{
    struct name_list list = {.out = out, .size = size, .most = HOSTS_NAMED};
    for (int i = 0; i < blame->count; i++)
        name_list_add(&list, "%s", blame->nodes[i].node->host);
    name_list_end(&list);
}

/* Logs have a result for each pair that failed. The node gets one problem for them all, from its
 * first partner's. */
static void report_logged_pairs(struct fleet *fleet, struct failed_result result,
                                const struct blamed_node *blamed, enum grade grade)
{
    const struct partners all =
        partners_of(fleet, blamed->node, (struct pair_set){result.report, result.row});
    const struct partner *first = all.items;
    while (first < all.items + all.count && !first->failure)
        first++;
    struct problem problem = failure_problem(result, blamed->incident, grade);
    /* One log may end early for any reason, but not all of one node's and none of the others'. */
    if (grade == GRADE_FAIL && problem.root.cause == CAUSE_CUT_SHORT)
        problem.cause = problem.root.cause = CAUSE_HANG;
    if (all.unfinished && (first->failure->row == result.row || result.row->status == ROW_WRONG))
        fleet_problem(fleet, blamed->node, problem,
                      "%s on %d GPUs failed with %d of its %d partner%s. With %s: %s. %s",
                      result.row->workload, result.row->ranks, all.unfinished, all.count,
                      text_plural(all.count), blamed_with(fleet, blamed->node, result.row)->host,
                      blamed->incident.what,
                      grade == GRADE_FAIL
                          ? "Those partners work well with other nodes."
                          : "Either node may be the cause: pair each with a node that passed.");
    free(all.items);
}

static void report_suspect(struct fleet *fleet, const struct blame *blame,
                           const struct blamed_node *blamed, enum grade grade)
{
    const struct failed_result result = blame->result;
    char hosts[256] = "", what[FAILURE_TEXT_MAX];
    if (result.row->imported && test_of(result.row) == TEST_PAIRS &&
        blamed_with(fleet, blamed->node, result.row)) {
        report_logged_pairs(fleet, result, blamed, grade);
        return;
    }
    name_hosts(blame, hosts, sizeof hosts);
    TEXT_SET(what, "between %s: %s%s ", hosts, blamed->incident.what,
             result.row->imported ? "." : "");
    if (grade == GRADE_FAIL)
        TEXT_ADD(what, "%s failed with most partners, and they passed with other nodes.",
                 blamed->node->host);
    else
        TEXT_ADD(what, "Any of them may be the cause: pair each with a node that passed.");
    report_incident(fleet, result, blamed->node, failure_problem(result, blamed->incident, grade),
                    what);
}

/* Its nodes are under different switches, and `uplinks` has found one dead in the same run. */
static bool uplink_explains(const struct fleet *fleet, const struct blame *blame)
{
    const char *leaf = json_text(blame->nodes->node->facts, "leaf");
    bool crosses = false;
    for (int i = 1; i < blame->count; i++)
        crosses |= !json_is(blame->nodes[i].node->facts, "leaf", leaf);
    for (int i = 0; crosses && i < fleet->problems.count; i++) {
        const struct problem *found = &fleet->problems.items[i].problem;
        if (found->cause == CAUSE_SWITCH && found->exit_status == STATUS_FAULT &&
            blame->result.row->status != ROW_WRONG &&
            strcmp(found->date, blame->result.report->when) == 0)
            return true;
    }
    return false;
}

/* All the nodes are in the clear, so the network between them is not. */
static void report_network(struct fleet *fleet, const struct blame *blame)
{
    const struct problem problem =
        failure_problem(blame->result, blame->nodes->incident, GRADE_FAIL);
    struct node **nodes = allocate((size_t)blame->count, sizeof(struct node *));
    char hosts[256] = "", text[FAILURE_TEXT_MAX];
    for (int i = 0; i < blame->count; i++)
        nodes[i] = blame->nodes[i].node;
    name_hosts(blame, hosts, sizeof hosts);
    TEXT_SET(text, "between %s: %s%s Each of them worked in another test, so look at the network.",
             hosts, blame->nodes->incident.what, blame->result.row->imported ? "." : "");
    if (!is_gone_between(fleet, nodes, blame->count, &problem)) {
        const int low = blame->count == 2 && nodes[1] < nodes[0];
        if (blame->count == 2 && problem.test == TEST_PAIRS)
            fleet_add_stray_pair(
                fleet, (struct stray_pair){{nodes[low], nodes[1 - low]}, NULL, problem, text});
        else
            fleet_problem(fleet, NULL, problem, "%s", text);
    }
    free(nodes);
}

/* A fault between nodes may be any one's, so their other pairs decide. */
static void judge_between_nodes(struct fleet *fleet, const struct blame *blame,
                                struct run_standings *run)
{
    turn_to_run(fleet, run, blame->result);
    bool explained = blame->lost_node;
    for (const struct blamed_node *b = blame->nodes; b < blame->nodes + blame->count; b++) {
        const enum standing standing = standing_of(fleet, run, blame->result.row, b);
        if (standing == STANDING_CLEAR)
            continue;
        explained = true;
        report_suspect(fleet, blame, b, standing == STANDING_GUILTY ? GRADE_FAIL : GRADE_UNTESTED);
    }
    if (!explained && !uplink_explains(fleet, blame))
        report_network(fleet, blame);
}

/* The judges of `nic`, of the uplinks and of searches weigh these against the other groups. */
static bool has_own_judge(const struct fleet *fleet, const struct row *row)
{
    const bool inside_leaf = json_is(row->json, "load", "inside");
    return (json_member(row->json, "failed_groups") && !inside_leaf) || search_explains(fleet, row);
}

/* Ranks whose cause is not their node's fault are judged apart from the others. So a bad build on
 * one node neither excuses a hardware error on another, nor makes its own node a suspect. */
static void judge_failed_result(struct fleet *fleet, struct failed_result result,
                                struct run_standings *run)
{
    if (has_own_judge(fleet, result.row))
        return;
    struct blame suspected = blame_make(fleet, result, true);
    struct blame excused = blame_make(fleet, result, false);
    if (!blame_is_between_nodes(&suspected))
        for (int i = 0; i < suspected.count; i++)
            blame_node(fleet, result, &suspected.nodes[i]);
    else if (result.row->grouping_kind != GROUPS_HALVES) /* those only explain another result */
        judge_between_nodes(fleet, &suspected, run);
    for (int i = 0; i < excused.count; i++)
        blame_node(fleet, result, &excused.nodes[i]);
    if (suspected.count + suspected.replaced + excused.count + excused.replaced == 0)
        fleet_problem(fleet, NULL,
                      failure_problem(result, incident_of_result(result.row), GRADE_FAIL), "%s: %s",
                      result.row->imported ? json_text(result.row->json, "source") : result.row->id,
                      result.row->reason);
    blame_free(&suspected);
    blame_free(&excused);
}

static void keep_skip_reasons(struct fleet *fleet, const struct view *report)
{
    for (const struct row *row = report->rows; row < report->rows + report->row_count; row++)
        for (int i = 0; row->status == ROW_SKIPPED && i < report->rank_count; i++)
            fleet_node(fleet, report->ranks[i].host)->skip_reasons[test_of(row)] = row->reason;
}

/* Faults that belong to no one result, such as a crash when a worker ends. */
static void judge_errors(struct fleet *fleet, const struct view *report)
{
    const cJSON *details = json_member(report->json, "error_details");
    for (int i = 0; i < report->error_count; i++) {
        const struct view_error *error = &report->errors[i];
        const struct problem problem = {
            .grade = GRADE_FAIL,
            .test = TEST_HEALTH,
            .cause = error->failure.cause == CAUSE_HANG ? CAUSE_HANG : CAUSE_CRASH,
            .root = error->failure,
            .unknown_root = json_text(cJSON_GetArrayItem(details, i), "cause"),
            .date = report->when,
            .exit_status = STATUS_FAULT};
        fleet_problem(fleet, *error->host ? fleet_node(fleet, error->host) : NULL, problem, "%s",
                      error->text);
    }
}

void judge_faults(struct fleet *fleet)
{
    struct run_standings run = {0};
    for (int i = 0; i < fleet->failure_count; i++)
        judge_failed_result(fleet, fleet->failures[i], &run);
    free(run.by_node);
    for (const struct view *r = fleet->reports; r < fleet->reports + fleet->report_count; r++) {
        keep_skip_reasons(fleet, r);
        judge_errors(fleet, r);
    }
}
