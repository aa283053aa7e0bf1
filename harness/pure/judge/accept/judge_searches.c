/* What the search by halves made of a `cluster` that failed or was slow: its "narrowed". */
#include <string.h>

#include "pure/judge/accept/blame.h"
#include "pure/judge/accept/steps.h"
#include "pure/report/describe.h"
#include "shared/base/name_list.h"
#include "shared/base/text.h"

enum { HOSTS_NAMED = 4 };

static const cJSON *side_of(const struct row *row, int side)
{
    return cJSON_GetArrayItem(json_member(json_member(row->json, "narrowed"), "sides"), side);
}

static struct node *node_of(const struct fleet *fleet, const cJSON *host)
{
    return cJSON_IsString(host) ? fleet_node(fleet, host->valuestring) : NULL;
}

/* NULL unless it was narrowed to a node. */
static struct node *culprit_of(const struct fleet *fleet, const struct row *row)
{
    const bool to_node = json_is(json_member(row->json, "narrowed"), "to", "node");
    return to_node ? node_of(fleet, cJSON_GetArrayItem(side_of(row, 0), 0)) : NULL;
}

bool search_explains(const struct fleet *fleet, const struct row *row)
{
    return culprit_of(fleet, row) || json_is(json_member(row->json, "narrowed"), "to", "boundary");
}

/* "gpu1, gpu2, gpu3, gpu4 and 12 more (under switch leaf1)". */
static struct description describe_side(const struct fleet *fleet, const cJSON *hosts)
{
    struct description out = {""};
    const cJSON *host = NULL;
    const char *leaf = NULL;
    struct name_list list = NAME_LIST(out.text, HOSTS_NAMED);
    cJSON_ArrayForEach (host, hosts) {
        const struct node *node = node_of(fleet, host);
        const cJSON *facts = node ? node->facts : NULL;
        leaf = !leaf || json_is(facts, "leaf", leaf) ? json_text(facts, "leaf") : "";
        if (node)
            name_list_add(&list, "%s", node->host);
    }
    name_list_end(&list);
    if (leaf && *leaf)
        TEXT_ADD(out.text, " (under switch %s)", leaf);
    return out;
}

static bool worked_in(const struct row *row, const char *host)
{
    for (int i = 0; i < row->entry_count; i++)
        if (strcmp(row->entries[i].host, host) == 0)
            return true;
    return false;
}

/* The fault spares small groups, so only a `cluster` that is large and fast enough disproves it. */
static bool has_passed_since(const struct fleet *fleet, struct failed_result result,
                             const cJSON *host)
{
    const cJSON *narrowed = json_member(result.row->json, "narrowed");
    for (const struct view *r = fleet->reports; r < fleet->reports + fleet->report_count; r++)
        for (const struct row *row = r->rows; row < r->rows + r->row_count; row++)
            if (date_is_before(result.report->when, r->when) && row->status == ROW_OK &&
                !*row->grouping && test_of(row) == TEST_CLUSTER &&
                row->nodes >= json_int(narrowed, "least_nodes") &&
                !(row->value < json_number(narrowed, "least_rate")) && cJSON_IsString(host) &&
                worked_in(row, host->valuestring))
                return true;
    return false;
}

static bool all_have_passed_since(const struct fleet *fleet, struct failed_result result)
{
    const cJSON *host = NULL;
    for (int side = 0; side < 2; side++)
        cJSON_ArrayForEach (host, side_of(result.row, side))
            if (!has_passed_since(fleet, result, host))
                return false;
    return true;
}

static struct problem problem_of(struct failed_result result)
{
    if (row_failed(result.row))
        return failure_problem(result, incident_of_result(result.row), GRADE_FAIL);
    return (struct problem){.grade = GRADE_FAIL,
                            .test = TEST_CLUSTER,
                            .cause = CAUSE_SLOW,
                            .report = result.report,
                            .row = result.row,
                            .date = result.report->when};
}

static void judge_search(struct fleet *fleet, struct failed_result result)
{
    const struct row *row = result.row;
    const cJSON *narrowed = json_member(row->json, "narrowed");
    const int rounds = json_int(narrowed, "rounds");
    struct problem problem = problem_of(result);
    char symptom[FAILURE_TEXT_MAX];
    problem.is_latest = !all_have_passed_since(fleet, result);
    if (row_failed(row))
        TEXT_SET(symptom, "on %d nodes: %s", row->nodes, row->what);
    else
        TEXT_SET(symptom, "on %d nodes, %s gave only %s.", row->nodes, row->label,
                 describe_rate(row->value, row->unit).text);
    if (culprit_of(fleet, row)) {
        fleet_problem(fleet, culprit_of(fleet, row), problem,
                      "%s In %d rounds with groups of nodes, it was the only one in every group "
                      "that did as badly, and a group as large did well without it. After the "
                      "repair, test it among %d nodes or more.",
                      symptom, rounds, json_int(narrowed, "least_nodes"));
    } else if (search_explains(fleet, row)) {
        if (!problem.is_latest && problem.cause != CAUSE_WRONG_RESULT)
            return;
        problem.cause = problem.cause == CAUSE_WRONG_RESULT ? problem.cause : CAUSE_BOUNDARY;
        problem.root = (struct failure){0};
        problem.unknown_root = NULL;
        problem.next_step = causes[CAUSE_BOUNDARY].next_step;
        problem.sides = json_member(narrowed, "sides");
        fleet_problem(
            fleet, NULL, problem,
            "%s %d rounds with groups of nodes narrowed it down to a boundary, with %s on "
            "one side and %s on the other. That drains no node. Next: %s.",
            symptom, rounds, describe_side(fleet, side_of(row, 0)).text,
            describe_side(fleet, side_of(row, 1)).text, problem.next_step);
    } else if (cJSON_IsTrue(json_member(narrowed, "shown_again"))) {
        fleet_note(
            fleet,
            "On %s, %d rounds with groups of nodes traced the cluster's fault to no node and "
            "no boundary. The smallest group that showed it had %d nodes.",
            result.report->when, rounds, json_int(narrowed, "least_nodes"));
    } else {
        fleet_note(
            fleet,
            "On %s, the cluster's fault did not show again in %d rounds with groups of nodes.",
            result.report->when, rounds);
    }
}

void judge_searches(struct fleet *fleet)
{
    for (const struct view *r = fleet->reports; r < fleet->reports + fleet->report_count; r++)
        for (const struct row *row = r->rows; row < r->rows + r->row_count; row++)
            if (json_member(row->json, "narrowed"))
                judge_search(fleet, (struct failed_result){r, row});
}
