/* The verdicts as JSON, with what they cover. docs/report.schema.json describes it. */
#include <stdlib.h>

#include "pure/judge/accept/figures.h"
#include "pure/judge/accept/judge.h"
#include "pure/judge/accept/steps.h"
#include "pure/report/labels.h"
#include "shared/base/statistics.h"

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

static unsigned tests_on_some_devices(const struct node *node)
{
    unsigned set = 0;
    for (int i = 0; i < node->device_count; i++)
        set |= node->devices[i].measured;
    return set & ~node_completed_tests(node);
}

static void write_scores(cJSON *parent, const struct node *node)
{
    cJSON *list = cJSON_AddArrayToObject(parent, "figures");
    for (const struct score *s = node->scores; s < node->scores + node->score_count; s++) {
        const struct figure *f = s->figure;
        cJSON *out = json_add_object(list, NULL);
        json_add_text(out, "test", test_names[f->conditions.test]);
        json_add_text(out, "label", figure_label(f).text);
        json_add_count(out, "kind", s->kind);
        json_add_text(out, "unit", tests[f->conditions.test].unit);
        json_add_figure(out, "value", f->value);
        json_add_figure(out, "usual", s->usual);
        json_add_figure(out, "floor", s->floor);
        json_add_text(out, "when", f->report->when);
        if (!f->device)
            continue;
        json_add_text(out, "pci", f->device->pci);
        json_add_text(out, "uuid", f->device->uuid);
    }
}

/* Without facts, they are those of the job's first rank. */
static void write_versions(cJSON *parent, const struct node *node)
{
    cJSON *out = json_add_object(parent, "versions");
    const cJSON *known = node->facts ? json_member(node->facts, "versions") : node->software;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, known) {
        const char *version = node->facts ? cJSON_GetStringValue(item) : json_text(item, "version");
        if (item->string && version && *version)
            json_add_text(out, item->string, version);
    }
}

static void write_not_checked(cJSON *parent, const struct node *node)
{
    cJSON *list = cJSON_AddArrayToObject(parent, "not_checked");
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_member(node->facts, "not_checked")) {
        cJSON *out = json_add_object(list, NULL);
        json_add_text(out, "check", json_text(item, "check"));
        json_add_text(out, "reason", json_text(item, "reason"));
    }
}

static void write_node(cJSON *list, const struct fleet *fleet, const struct node *node)
{
    cJSON *out = json_add_object(list, NULL);
    struct outcome outcome = {0};
    add_node(&outcome, node);
    json_add_text(out, "host", node->host);
    if (*json_text(node->facts, "slurm_name") && !node->namesakes)
        json_add_text(out, "slurm_name", json_text(node->facts, "slurm_name"));
    write_outcome(out, outcome);
    json_add_text(out, "model", node_model(node));
    /* Logs may show more GPUs than any one of their runs had. */
    const int gpus = node->logged_gpus ? node->device_count : node_gpu_count(node);
    json_add_count(out, "gpus", node->on_gpu ? gpus : 0);
    tests_write(out, "tests", node_completed_tests(node));
    tests_write(out, "not_tested", tests_not_taken(node));
    tests_write(out, "partly_tested", tests_on_some_devices(node));
    tests_write(out, "not_compared", node->uncompared);
    write_not_checked(out, node);
    json_add_text(out, "chassis_serial", json_text(node->facts, "chassis_serial"));
    write_versions(out, node);
    write_scores(out, node);
    write_problems(out, fleet, node);
}

/* How badly a node did. */
struct standing_in_fleet {
    const struct node *node;
    int failures, gaps; /* its problems of the grades GRADE_FAIL and GRADE_UNTESTED */
};

static int worst_first(const void *first, const void *second)
{
    const struct standing_in_fleet *a = first, *b = second;
    const int keys[] = {b->failures - a->failures, b->gaps - a->gaps, ORDER(a->node, b->node)};
    return first_difference(keys, COUNT_OF(keys));
}

static void write_named(cJSON *parent, const struct fleet *fleet)
{
    struct standing_in_fleet *all = allocate((size_t)fleet->node_count, sizeof *all);
    for (int i = 0; i < fleet->node_count; i++) {
        const struct problem_list *list = &fleet->nodes[i].problems;
        all[i].node = &fleet->nodes[i];
        for (int j = 0; j < list->count; j++) {
            all[i].failures += list->items[j].problem.grade == GRADE_FAIL;
            all[i].gaps += list->items[j].problem.grade == GRADE_UNTESTED;
        }
    }
    qsort(all, (size_t)fleet->node_count, sizeof *all, worst_first);
    cJSON *named = cJSON_AddArrayToObject(parent, "named");
    for (int i = 0; i < fleet->node_count && all[i].failures + all[i].gaps; i++)
        json_add_text(named, NULL, all[i].node->host);
    free(all);
}

/* Those of all the runs, so that a re-test keeps the first run's ticket. The newest value counts.
 */
static void write_labels(cJSON *out, const struct fleet *fleet)
{
    cJSON *labels = NULL;
    const cJSON *label = NULL;
    for (int i = fleet->report_count - 1; i >= 0; i--) {
        cJSON_ArrayForEach (label, labels_of_report(fleet->reports[i].json)) {
            labels = labels ? labels : json_add_object(out, "labels");
            if (label->string && cJSON_IsString(label) && !json_member(labels, label->string))
                cJSON_AddStringToObject(labels, label->string, label->valuestring);
        }
    }
}

static void write_origins(cJSON *out, const struct fleet *fleet)
{
    const struct view *end = fleet->reports + fleet->report_count;
    cJSON_AddBoolToObject(json_add_object(out, "terms"), "criteria", fleet->criteria != NULL);
    cJSON *origins = cJSON_AddArrayToObject(out, "origins");
    for (const struct view *report = fleet->reports; report < end; report++)
        if (report->imported)
            json_add_text(origins, NULL, describe_origin(report).text);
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
        write_node(nodes, fleet, &fleet->nodes[i]);
    write_named(out, fleet);
    write_problems(out, fleet, NULL);
    write_labels(out, fleet);
    write_origins(out, fleet);
    cJSON_AddItemToObject(out, "figures", fleet->summaries);
    cJSON_AddItemToObject(out, "notes", fleet->notes);
    fleet->summaries = fleet->notes = NULL;
    return out;
}
