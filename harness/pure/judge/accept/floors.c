#include "pure/judge/accept/floors.h"

#include <math.h>

#include "shared/base/text.h"
#include "shared/base/units.h"

static bool states_otherwise(const cJSON *rule, const char *key, const char *text)
{
    return json_member(rule, key) && !json_is(rule, key, text);
}

static bool counts_otherwise(const cJSON *rule, int gpus)
{
    return json_member(rule, "gpus") && json_int(rule, "gpus") != gpus;
}

bool rule_covers(const cJSON *rule, const struct node *node)
{
    const enum test test = text_index(test_names, json_text(rule, "test"));
    const enum scope scope = tests[test].scope;
    return test_applies(test, node) && scope != SCOPE_CLUSTER &&
           !states_otherwise(rule, "model", node_model(node)) &&
           !counts_otherwise(rule, node_width(node) * (scope == SCOPE_PAIR ? 2 : 1));
}

bool rule_matches(const cJSON *rule, const struct figure *figure)
{
    const struct kind *kind = &figure->kind;
    uint64_t bytes = 0;
    const double size = parse_bytes(json_text(rule, "size"), &bytes) == STATUS_OK
                            ? (double)bytes
                            : json_number(rule, "size");
    /* Unless it says otherwise, a rule for a node's collective means all of the node's GPUs. */
    const enum scope scope = tests[kind->test].scope;
    const bool part = (scope == SCOPE_NODE && kind->gpus < node_width(figure->node)) ||
                      (scope == SCOPE_PAIR && kind->gpus < 2 * node_width(figure->node));
    return json_is(rule, "test", test_names[kind->test]) &&
           !states_otherwise(rule, "model", kind->model) &&
           !states_otherwise(rule, "dtype", kind->dtype) &&
           !counts_otherwise(rule, kind->gpus ? kind->gpus : node_width(figure->node)) &&
           (!part || json_member(rule, "gpus")) &&
           (isnan(size) ? figure->largest : size == kind->size);
}

struct floor floor_for(const struct fleet *fleet, const struct figure *figure)
{
    const cJSON *rule = NULL, *strictest = NULL;
    cJSON_ArrayForEach (rule, json_member(fleet->criteria, "floors"))
        if (rule_matches(rule, figure) &&
            !(json_number(rule, "min") <= json_number(strictest, "min")))
            strictest = rule;
    if (!strictest)
        return TEST_BIT(figure->kind.test) & NETWORK_TESTS ? network_floor(fleet, figure)
                                                           : model_floor(figure);
    return (struct floor){json_number(strictest, "min"), strictest, "the criteria"};
}

bool power_is_lowered(const struct device *device)
{
    return device && json_number(device->facts, "power_limit_watts") <
                         json_number(device->facts, "default_power_limit_watts");
}
