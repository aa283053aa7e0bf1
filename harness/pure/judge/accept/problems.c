#include "pure/judge/accept/problems.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/text.h"

bool may_be_nodes_fault(enum cause cause)
{
    return cause == CAUSE_NONE || cause_is_nodes_fault(cause);
}

struct failure deciding_failure(const struct problem *problem)
{
    return problem->root.cause ? problem->root : (struct failure){.cause = problem->cause};
}

static enum grade allowed_grade(const struct problem *problem, const cJSON *criteria)
{
    const enum cause deciding = deciding_failure(problem).cause;
    if (problem->grade != GRADE_NEAR_MISS && criteria_tolerate(criteria, problem->cause))
        return GRADE_WARNING;
    const bool can_fail = may_be_nodes_fault(deciding) && causes[deciding].proof != PROOF_NEVER;
    return problem->grade == GRADE_FAIL && !can_fail ? GRADE_UNTESTED : problem->grade;
}

/* The latest date on which the problem's subject came through its test, or NULL. */
static const char *date_passed(const struct fleet *fleet, const struct node *node,
                               const struct problem *problem)
{
    if (node && problem->device && problem->device->tested[problem->test])
        return problem->device->tested[problem->test];
    if (node)
        return node->tested[problem->test];
    const char *oldest = fleet->node_count ? fleet->nodes->tested[problem->test] : NULL;
    for (int i = 0; i < fleet->node_count; i++)
        if (date_is_before(fleet->nodes[i].tested[problem->test], oldest))
            oldest = fleet->nodes[i].tested[problem->test];
    return oldest;
}

/* A wrong result or a hardware error may come and go, so a good run does not disprove it. */
static bool is_outdated(const struct fleet *fleet, const struct node *node,
                        const struct problem *problem)
{
    const bool lasts = causes[problem->cause].lasts || causes[problem->root.cause].lasts;
    const bool fails_node = problem->grade == GRADE_FAIL && may_be_nodes_fault(problem->root.cause);
    if (!problem->date || problem->is_latest || (lasts && fails_node))
        return false;
    return date_is_before(problem->date, date_passed(fleet, node, problem));
}

static bool are_the_same(const struct found_problem *a, const struct found_problem *b)
{
    return a->problem.grade == b->problem.grade && a->problem.test == b->problem.test &&
           a->problem.cause == b->problem.cause && a->problem.root.cause == b->problem.root.cause &&
           a->rank == b->rank && strcmp(a->uuid, b->uuid) == 0 && strcmp(a->pci, b->pci) == 0 &&
           strcmp(a->text, b->text) == 0;
}

static void add_unless_known(struct problem_list *list, struct found_problem found)
{
    for (struct found_problem *known = list->items; known < list->items + list->count; known++) {
        if (!are_the_same(known, &found))
            continue;
        if (date_is_before(known->problem.date, found.problem.date))
            known->problem.date = found.problem.date;
        return;
    }
    found.text = duplicate(found.text);
    list->items = grow_array(list->items, list->count, sizeof found);
    list->items[list->count++] = found;
}

void fleet_problem(struct fleet *fleet, struct node *node, struct problem problem,
                   const char *format, ...)
{
    if (is_outdated(fleet, node, &problem))
        return;
    char text[FAILURE_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    const struct device *device = problem.device;
    problem.device = NULL;
    problem.grade = allowed_grade(&problem, fleet->criteria);
    if (!problem.date && node)
        problem.date = node->report ? node->report->when : node->named;
    if (causes[problem.cause].proof == PROOF_BY_NATURE)
        problem.proof = PROOF_BY_NATURE;
    else if (problem.proof == PROOF_COMPARISON)
        problem.proof = causes[deciding_failure(&problem).cause].proof;
    add_unless_known(node ? &node->problems : &fleet->problems,
                     (struct found_problem){.problem = problem,
                                            .has_device = device,
                                            .uuid = device ? device->uuid : "",
                                            .pci = device ? device->pci : "",
                                            .rank = device ? device->rank : NO_RANK,
                                            .text = text});
}

bool problems_have(const struct problem_list *list, enum grade grade)
{
    for (int i = 0; i < list->count; i++)
        if (list->items[i].problem.grade == grade)
            return true;
    return false;
}

bool device_is_untested(const struct node *node, const struct device *device)
{
    for (int i = 0; i < node->problems.count; i++) {
        const struct found_problem *found = &node->problems.items[i];
        if (found->problem.grade == GRADE_UNTESTED && *found->uuid &&
            strcmp(found->uuid, device->uuid) == 0)
            return true;
    }
    return false;
}

void problems_free(struct problem_list *list)
{
    for (int i = 0; i < list->count; i++) {
        free(list->items[i].text);
        free(list->items[i].caveat);
    }
    free(list->items);
}

void fleet_note(struct fleet *fleet, const char *format, ...)
{
    char text[FAILURE_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_utf8(text);
    for (const cJSON *known = fleet->notes->child; known; known = known->next)
        if (cJSON_IsString(known) && strcmp(known->valuestring, text) == 0)
            return;
    json_add_text(fleet->notes, NULL, text);
}

struct problem wrong_amount(enum cause cause, const char *unit, double own, double expected)
{
    return (struct problem){.grade = GRADE_FAIL,
                            .test = TEST_HEALTH,
                            .cause = cause,
                            .unit = unit,
                            .value = own,
                            .expected = expected};
}
