/* Results that were wrong, crashed, hung or were skipped, and whose fault that is. */
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/steps.h"
#include "shared/base/text.h"

enum { HOSTS_NAMED = 4 };

/* What happened to a rank, or to a whole result. */
struct incident {
    struct failure failure;
    const char *cause_name; /* as the report has it, also if we do not know it */
    const char *what;
};

static struct incident incident_of_result(const struct row *row)
{
    return (struct incident){
        .failure = row->failure, .cause_name = json_text(row->json, "cause"), .what = row->what};
}

static bool has_own_cause(const struct view_blamed *rank)
{
    return *json_text(rank->json, "cause");
}

/* A rank that is only suspected shares the result's. */
static struct incident incident_of_rank(const struct row *row, const struct view_blamed *rank)
{
    if (!has_own_cause(rank))
        return incident_of_result(row);
    return (struct incident){
        .failure = rank->failure, .cause_name = json_text(rank->json, "cause"), .what = rank->what};
}

static bool node_may_be_at_fault(const struct row *row, const struct view_blamed *rank)
{
    return may_be_nodes_fault(incident_of_rank(row, rank).failure.cause);
}

static struct problem problem_of(const struct row *row, struct incident incident, enum grade grade)
{
    struct problem problem = {.grade = grade,
                              .test = test_of(row),
                              .cause = CAUSE_CRASH,
                              .root = incident.failure,
                              .unknown_root = incident.cause_name};
    if (row->status == ROW_WRONG)
        problem.cause = CAUSE_WRONG_RESULT;
    if (row->status == ROW_TIMEOUT)
        problem.cause = CAUSE_HANG;
    return problem;
}

/* A node, with its blamed ranks. */
struct blamed_node {
    struct node *node;
    const struct view_blamed **ranks;
    int rank_count;
    struct incident incident; /* of its first rank that has its own, or else the result's */
};

struct blame {
    const struct row *row;
    struct blamed_node *nodes;
    int count;
    const struct view_blamed **storage;
};

/* Collects either the ranks whose node may be at fault, or the others. A report lists each node's
 * ranks together. */
static struct blame blame_make(const struct fleet *fleet, const struct row *row, bool at_fault)
{
    const size_t most = (size_t)row->blamed_count;
    struct blame blame = {.row = row,
                          .nodes = allocate(most, sizeof *blame.nodes),
                          .storage = allocate(most, sizeof(struct view_blamed *))};
    const struct view_blamed **next = blame.storage;
    bool cause_known = false;
    for (const struct view_blamed *rank = row->blamed; rank < row->blamed + most; rank++) {
        struct node *node = fleet_node(fleet, rank->host);
        if (!node || node_may_be_at_fault(row, rank) != at_fault)
            continue;
        if (blame.count == 0 || blame.nodes[blame.count - 1].node != node) {
            blame.nodes[blame.count++] = (struct blamed_node){.node = node, .ranks = next};
            cause_known = false;
        }
        struct blamed_node *last = &blame.nodes[blame.count - 1];
        *next++ = rank;
        last->rank_count++;
        if (!cause_known)
            last->incident = incident_of_rank(row, rank);
        cause_known |= has_own_cause(rank);
    }
    return blame;
}

static void blame_free(struct blame *blame)
{
    free(blame->nodes);
    free(blame->storage);
}

/* For a cause that is not the node's, what it is and what to do, since the verdict alone does not
 * say why the node was spared. */
static void report_incident(struct fleet *fleet, struct node *node, struct problem problem,
                            const char *what)
{
    if (may_be_nodes_fault(problem.root.cause)) {
        fleet_problem(fleet, node, problem, "%s", what);
        return;
    }
    const struct advice advice = failure_advice(problem.root, false);
    fleet_problem(fleet, node, problem, "%s That is not the node's fault: %s. Next: %s", what,
                  advice.meaning, advice.next_step);
}

/* Blames each of the node's ranks. But in a collective one rank's hang or bad data reaches all, so
 * there, several blamed ranks point only to their node. */
static void blame_node(struct fleet *fleet, const struct row *row, const struct blamed_node *blamed)
{
    const bool spreads = *row->transport || test_of(row) == TEST_PEER;
    if (spreads && blamed->rank_count > 1) {
        char what[FAILURE_TEXT_MAX];
        TEXT_SET(what, "%s", blamed->incident.what);
        if (may_be_nodes_fault(blamed->incident.failure.cause))
            TEXT_ADD(what, " Any of %d ranks on it may be the cause.", blamed->rank_count);
        report_incident(fleet, blamed->node, problem_of(row, blamed->incident, GRADE_FAIL), what);
        return;
    }
    for (int i = 0; i < blamed->rank_count; i++) {
        const struct view_blamed *rank = blamed->ranks[i];
        const struct incident incident = incident_of_rank(row, rank);
        struct problem problem = problem_of(row, incident, GRADE_FAIL);
        problem.device = node_device(blamed->node, rank->uuid, rank->rank);
        report_incident(fleet, blamed->node, problem, incident.what);
    }
}

/* True if the ranks of different nodes depended on each other when it failed. */
static bool crosses_nodes(const struct row *row)
{
    const bool before_contact = strcmp(row->phase, phase_name(PHASE_START)) == 0 ||
                                strcmp(row->phase, phase_name(PHASE_PREPARE)) == 0;
    return *row->transport && row->grouping_kind != GROUPS_NODE && !before_contact;
}

/* True if the node worked with another one in some other result. A pair that used only some of its
 * GPUs does not clear it in one that used more. */
static bool is_cleared(const struct row *row, const struct blamed_node *blamed)
{
    const struct node *node = blamed->node;
    if (test_of(row) == TEST_PAIRS && node->paired_gpus)
        return node->paired_gpus >= blamed->rank_count;
    return node->measured & NETWORK_TESTS;
}

static void name_hosts(const struct blame *blame, char *out, size_t size)
{
    for (int i = 0; i < blame->count && i < HOSTS_NAMED; i++)
        text_append(out, size, "%s%s", i ? ", " : "", blame->nodes[i].node->host);
    if (blame->count > HOSTS_NAMED)
        text_append(out, size, " and %d more", blame->count - HOSTS_NAMED);
}

/* A fault between nodes may be any one's. If all but one are cleared, that one is the cause. */
static void judge_between_nodes(struct fleet *fleet, const struct blame *blame)
{
    const struct row *row = blame->row;
    const struct blamed_node *end = blame->nodes + blame->count;
    char hosts[256] = "";
    name_hosts(blame, hosts, sizeof hosts);
    int suspects = 0;
    for (const struct blamed_node *b = blame->nodes; b < end; b++)
        suspects += !is_cleared(row, b);
    if (suspects == 0)
        fleet_problem(fleet, NULL, problem_of(row, blame->nodes->incident, GRADE_FAIL),
                      "between %s: %s Each of them worked in another test, so look at the network.",
                      hosts, blame->nodes->incident.what);
    for (const struct blamed_node *b = blame->nodes; b < end; b++) {
        if (is_cleared(row, b))
            continue;
        if (suspects == 1)
            fleet_problem(fleet, b->node, problem_of(row, b->incident, GRADE_FAIL),
                          "between %s: %s %s failed with every partner; its partners passed with "
                          "other nodes.",
                          hosts, b->incident.what, b->node->host);
        else
            fleet_problem(fleet, b->node, problem_of(row, b->incident, GRADE_UNTESTED),
                          "between %s: %s Any of them may be the cause: pair each with a node that "
                          "passed.",
                          hosts, b->incident.what);
    }
}

/* How many nodes a test had over all its attempts. An attempt ends at its first fault, so a cause
 * that all nodes share may show on one node at a time. */
struct node_counts {
    int attempted;     /* the most in one attempt that crashed or hung */
    int crashed, hung; /* from a cause that may be their own fault */
    int excused;       /* that failed only from causes that are not, and so show nothing */
    int passed;        /* on one of their devices at least */
};

static bool passed_test(const struct node *node, enum test test)
{
    return node->measured & TEST_BIT(test) || node->best_value[test];
}

struct node_marks {
    bool crashed, hung, excused;
};

/* `marks` is by node. */
static void mark_blamed_nodes(const struct fleet *fleet, const struct row *row,
                              struct node_marks *marks)
{
    for (int i = 0; i < row->blamed_count; i++) {
        const struct node *node = fleet_node(fleet, row->blamed[i].host);
        if (!node)
            continue;
        struct node_marks *mark = &marks[node - fleet->nodes];
        if (!node_may_be_at_fault(row, &row->blamed[i]))
            mark->excused = true;
        else if (row->status == ROW_TIMEOUT)
            mark->hung = true;
        else
            mark->crashed = true;
    }
}

static struct node_counts count_nodes(const struct fleet *fleet, enum test test)
{
    struct node_counts counts = {0};
    struct node_marks *marks = allocate((size_t)fleet->node_count, sizeof *marks);
    for (const struct view *r = fleet->reports; r < fleet->reports + fleet->report_count; r++) {
        for (const struct row *row = r->rows; row < r->rows + r->row_count; row++) {
            if ((row->status != ROW_CRASHED && row->status != ROW_TIMEOUT) || test_of(row) != test)
                continue;
            if (row->nodes > counts.attempted)
                counts.attempted = row->nodes;
            mark_blamed_nodes(fleet, row, marks);
        }
    }
    for (int i = 0; i < fleet->node_count; i++) {
        counts.crashed += marks[i].crashed;
        counts.hung += marks[i].hung;
        counts.excused += marks[i].excused && !marks[i].crashed && !marks[i].hung;
        counts.passed += passed_test(&fleet->nodes[i], test);
    }
    free(marks);
    return counts;
}

/* True if every node of the test crashed, or every one hung: all at once, or one in each attempt.
 */
static bool every_node_failed(const struct blame *blame, const struct node_counts *counts)
{
    const struct row *row = blame->row;
    if (row->status == ROW_WRONG)
        return false;
    if (blame->count > 1 && blame->count == row->nodes)
        return true;
    const int failed = row->status == ROW_TIMEOUT ? counts->hung : counts->crashed;
    int could_fail = counts->attempted - counts->excused;
    if (crosses_nodes(row)) /* the last node is left without a partner to fail with */
        could_fail--;
    return counts->passed == 0 && failed > 1 && failed >= could_fail;
}

/* NCCL refuses to connect for a full /dev/shm, a wrong interface or a bad setting. Only another
 * node that passed shows that this is the node's own, and not the job's. */
static bool may_be_nccl_setting(const struct row *row, const struct blamed_node *blamed,
                                const struct node_counts *counts)
{
    const int others_passed = counts->passed - passed_test(blamed->node, test_of(row));
    if (others_passed > 0 || strcmp(row->phase, phase_name(PHASE_CONNECT)) != 0)
        return false;
    for (int i = 0; i < blamed->rank_count; i++)
        if (incident_of_rank(row, blamed->ranks[i]).failure.cause == CAUSE_NCCL_SETUP)
            return true;
    return false;
}

/* Their causes may be their own fault, but the job is likelier to be if no node did better. */
static void judge_suspected_nodes(struct fleet *fleet, const struct blame *blame,
                                  const struct node_counts *counts)
{
    const struct row *row = blame->row;
    if (blame->count > 1 && crosses_nodes(row)) {
        judge_between_nodes(fleet, blame);
        return;
    }
    for (const struct blamed_node *b = blame->nodes; b < blame->nodes + blame->count; b++) {
        const struct problem undecided = problem_of(row, b->incident, GRADE_UNTESTED);
        if (every_node_failed(blame, counts))
            fleet_problem(fleet, b->node, undecided,
                          "%s Every node failed this test, so look at the job's settings first.",
                          b->incident.what);
        else if (may_be_nccl_setting(row, b, counts))
            fleet_problem(fleet, b->node, undecided,
                          "%s No other node passed this test, so look at the job's settings "
                          "first; NCCL_DEBUG=WARN shows more.",
                          b->incident.what);
        else
            blame_node(fleet, row, b);
    }
}

/* Ranks whose cause is not their node's fault are judged apart from the others. So a bad build on
 * one node neither excuses a hardware error on another, nor makes its own node a suspect. */
static void judge_failed_result(struct fleet *fleet, const struct row *row,
                                const struct node_counts *counts)
{
    struct blame suspected = blame_make(fleet, row, true), excused = blame_make(fleet, row, false);
    fleet_raise_status(fleet, row->status == ROW_WRONG ? STATUS_WRONG : STATUS_FAULT);
    judge_suspected_nodes(fleet, &suspected, counts);
    for (int i = 0; i < excused.count; i++)
        blame_node(fleet, row, &excused.nodes[i]);
    if (suspected.count + excused.count == 0)
        fleet_problem(fleet, NULL, problem_of(row, incident_of_result(row), GRADE_FAIL), "%s: %s",
                      row->id, row->reason);
    blame_free(&suspected);
    blame_free(&excused);
}

static void keep_skip_reason(struct fleet *fleet, const struct view *report, const struct row *row)
{
    const enum test test = test_of(row);
    for (int i = 0; i < report->rank_count; i++)
        fleet_node(fleet, report->ranks[i].host)->skip_reasons[test] = row->reason;
}

/* Faults that belong to no one result, such as a crash when a worker ends. */
static void judge_errors(struct fleet *fleet, const struct view *report)
{
    const cJSON *details = json_member(report->json, "error_details");
    for (int i = 0; i < report->error_count; i++) {
        const struct view_error *error = &report->errors[i];
        const struct problem problem = {.grade = GRADE_FAIL,
                                        .test = TEST_HEALTH,
                                        .cause = CAUSE_CRASH,
                                        .root = error->failure,
                                        .unknown_root =
                                            json_text(cJSON_GetArrayItem(details, i), "cause")};
        fleet_raise_status(fleet, STATUS_FAULT);
        fleet_problem(fleet, *error->host ? fleet_node(fleet, error->host) : NULL, problem, "%s",
                      error->text);
    }
}

void judge_faults(struct fleet *fleet)
{
    struct node_counts counts[TEST_COUNT];
    for (enum test test = 0; test < TEST_COUNT; test++)
        counts[test] = count_nodes(fleet, test);
    for (const struct view *r = fleet->reports; r < fleet->reports + fleet->report_count; r++) {
        for (const struct row *row = r->rows; row < r->rows + r->row_count; row++) {
            if (row->status == ROW_SKIPPED)
                keep_skip_reason(fleet, r, row);
            else if (row_failed(row))
                judge_failed_result(fleet, row, &counts[test_of(row)]);
        }
        judge_errors(fleet, r);
    }
}
