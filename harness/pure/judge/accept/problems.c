#include "pure/judge/accept/problems.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "shared/base/text.h"

static const char *const grade_names[] = {"warning", "untested", "fail"};

bool may_be_nodes_fault(enum cause cause)
{
    return cause == CAUSE_NONE || cause_is_nodes_fault(cause);
}

/* The failure that says whose fault the problem is, and what to do. */
static struct failure deciding_failure(const struct problem *problem)
{
    return problem->root.cause ? problem->root : (struct failure){.cause = problem->cause};
}

static enum grade final_grade(const struct problem *problem, const cJSON *criteria)
{
    if (criteria_tolerate(criteria, problem->cause))
        return GRADE_WARNING;
    if (problem->grade == GRADE_FAIL && !may_be_nodes_fault(deciding_failure(problem).cause))
        return GRADE_UNTESTED;
    return problem->grade;
}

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

static cJSON *write_problem(const struct problem *problem, const char *text)
{
    cJSON *out = cJSON_CreateObject();
    const struct device *device = problem->device;
    json_add_text(out, "grade", grade_names[problem->grade]);
    json_add_text(out, "test", test_names[problem->test]);
    write_causes(out, problem);
    json_add_text(out, "uuid", device ? device->uuid : NULL);
    json_add_text(out, "pci", device ? device->pci : NULL);
    if (device && device->rank >= 0)
        json_add_count(out, "rank", device->rank);
    if (problem->unit) {
        json_add_figure(out, "value", problem->value);
        json_add_figure(out, "expected", problem->expected);
        json_add_text(out, "unit", problem->unit);
    }
    json_add_text(out, "text", text);
    return out;
}

void fleet_problem(struct fleet *fleet, struct node *node, struct problem problem,
                   const char *format, ...)
{
    char text[FAILURE_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    problem.grade = final_grade(&problem, fleet->criteria);

    cJSON *list = node ? node->problems : fleet->problems, *out = write_problem(&problem, text);
    for (const cJSON *known = list->child; known; known = known->next) {
        if (cJSON_Compare(known, out, true)) {
            cJSON_Delete(out);
            return;
        }
    }
    cJSON_AddItemToArray(list, out);
}

bool problems_have(const cJSON *problems, enum grade grade)
{
    const cJSON *problem = NULL;
    cJSON_ArrayForEach (problem, problems)
        if (json_is(problem, "grade", grade_names[grade]))
            return true;
    return false;
}

bool device_is_untested(const struct node *node, const struct device *device)
{
    const cJSON *problem = NULL;
    cJSON_ArrayForEach (problem, node->problems)
        if (json_is(problem, "grade", grade_names[GRADE_UNTESTED]) &&
            json_is(problem, "uuid", device->uuid))
            return true;
    return false;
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

void fleet_raise_status(struct fleet *fleet, enum status status)
{
    if (status != STATUS_OK && fleet->worst_status != STATUS_WRONG)
        fleet->worst_status = status;
}
