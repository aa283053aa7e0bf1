/* The verdicts as JSON, with what they cover. docs/report.schema.json describes it. */
#include "pure/judge/accept/judge.h"
#include "pure/judge/accept/steps.h"

static const char *const grade_names[] = {"warning", "untested", "fail"};

static void write_causes(cJSON *out, const struct problem *problem)
{
    const struct failure root = problem->root, deciding = deciding_failure(problem);
    if (!problem->cause) {
        json_add_text(out, "cause", problem->unknown_cause);
        cJSON_AddNullToObject(out, "party");
        cJSON_AddNullToObject(out, "next_step");
        return;
    }
    failure_write(
        out, (struct failure){.cause = problem->cause, .library = root.library, .code = root.code});
    if (root.cause && root.cause != problem->cause)
        json_add_text(out, "root_cause", causes[root.cause].name);
    else if (!root.cause && problem->unknown_root && *problem->unknown_root)
        json_add_text(out, "root_cause", problem->unknown_root);
    json_add_text(out, "party", party_names[causes[deciding.cause].party]);
    json_add_text(out, "next_step",
                  problem->next_step ? problem->next_step
                                     : failure_advice(deciding, false).next_step);
}

static void write_problems(cJSON *parent, const struct problem_list *list)
{
    cJSON *problems = cJSON_AddArrayToObject(parent, "problems");
    for (int i = 0; i < list->count; i++) {
        const struct found_problem *found = &list->items[i];
        const struct problem *problem = &found->problem;
        if (problem->grade == GRADE_NEAR_MISS)
            continue;
        cJSON *out = json_add_object(problems, NULL);
        json_add_text(out, "grade", grade_names[problem->grade]);
        json_add_text(out, "test", test_names[problem->test]);
        write_causes(out, problem);
        json_add_text(out, "uuid", found->uuid);
        json_add_text(out, "pci", found->pci);
        if (found->rank >= 0)
            json_add_count(out, "rank", found->rank);
        if (problem->unit) {
            json_add_figure(out, "value", problem->value);
            json_add_figure(out, "expected", problem->expected);
            json_add_text(out, "unit", problem->unit);
        }
        if (found->shared)
            cJSON_AddTrueToObject(out, "shared");
        json_add_text(out, "when", problem->date);
        json_add_text(out, "text", found->text);
        if (found->caveat)
            json_add_text(out, "caveat", found->caveat);
    }
}

/* The worst of several nodes' problems, and the dates of their evidence. */
struct outcome {
    bool failed, untested;
    enum status exit_status; /* STATUS_WRONG outranks STATUS_FAULT */
    const char *oldest, *newest;
};

static void add_date(struct outcome *outcome, const char *date)
{
    if (date && (!outcome->oldest || date_is_before(date, outcome->oldest)))
        outcome->oldest = date;
    if (date_is_before(outcome->newest, date))
        outcome->newest = date;
}

static void add_problems(struct outcome *outcome, const struct problem_list *list)
{
    outcome->failed |= problems_have(list, GRADE_FAIL);
    outcome->untested |= problems_have(list, GRADE_UNTESTED);
    for (int i = 0; i < list->count; i++) {
        const struct problem *problem = &list->items[i].problem;
        add_date(outcome, problem->date);
        if (problem->exit_status != STATUS_OK && outcome->exit_status != STATUS_WRONG)
            outcome->exit_status = problem->exit_status;
    }
}

static void add_node(struct outcome *outcome, const struct node *node)
{
    add_problems(outcome, &node->problems);
    for (enum test test = 0; test < TEST_COUNT; test++)
        add_date(outcome, node->tested[test]);
}

static void write_outcome(cJSON *out, struct outcome outcome)
{
    const char *unless_failed = outcome.untested ? "UNTESTED" : "PASS";
    json_add_text(out, "verdict", outcome.failed ? "FAIL" : unless_failed);
    json_add_text(out, "when", outcome.newest);
    json_add_text(out, "since", outcome.oldest);
}

static unsigned tests_not_taken(const struct node *node)
{
    return (QUICK_TESTS | node->required) & node_applicable_tests(node) &
           ~node_completed_tests(node);
}

static void write_node(cJSON *list, const struct node *node)
{
    cJSON *out = json_add_object(list, NULL);
    struct outcome outcome = {0};
    add_node(&outcome, node);
    json_add_text(out, "host", node->host);
    if (*json_text(node->facts, "slurm_name") && !node->namesakes)
        json_add_text(out, "slurm_name", json_text(node->facts, "slurm_name"));
    write_outcome(out, outcome);
    json_add_text(out, "model", node_model(node));
    json_add_count(out, "gpus", node->on_gpu ? node_gpu_count(node) : 0);
    tests_write(out, "tests", node_completed_tests(node));
    tests_write(out, "not_tested", tests_not_taken(node));
    tests_write(out, "not_compared", node->uncompared);
    write_problems(out, &node->problems);
}

static enum status exit_status(const struct fleet *fleet, struct outcome outcome)
{
    if (outcome.exit_status != STATUS_OK)
        return outcome.exit_status;
    bool any_device = false;
    for (int i = 0; i < fleet->node_count; i++)
        any_device |= fleet->nodes[i].device_count > 0;
    if (!any_device)
        return STATUS_ENVIRONMENT;
    return outcome.failed || outcome.untested ? STATUS_VERDICT : STATUS_OK;
}

cJSON *write_acceptance(struct fleet *fleet)
{
    struct outcome outcome = {.untested = fleet->node_count == 0};
    add_problems(&outcome, &fleet->problems);
    for (int i = 0; i < fleet->node_count; i++)
        add_node(&outcome, &fleet->nodes[i]);
    cJSON *out = cJSON_CreateObject();
    json_add_count(out, "schema_version", ACCEPTANCE_VERSION);
    write_outcome(out, outcome);
    json_add_count(out, "exit_status", exit_status(fleet, outcome));
    cJSON *nodes = cJSON_AddArrayToObject(out, "nodes");
    for (int i = 0; i < fleet->node_count; i++)
        write_node(nodes, &fleet->nodes[i]);
    write_problems(out, &fleet->problems);
    cJSON_AddItemToObject(out, "figures", fleet->summaries);
    cJSON_AddItemToObject(out, "notes", fleet->notes);
    fleet->summaries = fleet->notes = NULL;
    return out;
}
