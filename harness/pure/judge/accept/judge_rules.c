/* A floor that the site wrote down for a node must have been tried on it. */
#include <stdlib.h>

#include "pure/judge/accept/floors.h"
#include "pure/judge/accept/steps.h"

/* Marks the nodes that have a figure which the rule matches. False if it matches no figure. */
static bool mark_matched_nodes(const struct fleet *fleet, const cJSON *rule, bool *matched)
{
    const enum test test = rule_test(rule);
    bool any = false;
    for (const struct figure *f = fleet->figures; f < fleet->figures + fleet->figure_count; f++) {
        if (f->conditions.test != test || !rule_matches(rule, f))
            continue;
        any = true;
        if (f->node)
            matched[f->node - fleet->nodes] = true;
    }
    return any;
}

void judge_rules(struct fleet *fleet)
{
    const cJSON *rules = json_member(fleet->criteria, "floors"), *rule = NULL;
    const size_t nodes = (size_t)fleet->node_count;
    /* By test, then by node. One rule is enough for a test: the others may be for other sizes. */
    bool *matched = allocate(TEST_COUNT * nodes, sizeof *matched);
    int position = 0;
    cJSON_ArrayForEach (rule, rules) {
        if (!mark_matched_nodes(fleet, rule, matched + rule_test(rule) * nodes))
            fleet_note(fleet, "floors[%d] of the criteria (%s) was not applied: no figure fits it.",
                       position, test_names[rule_test(rule)]);
        position++;
    }
    position = 0;
    cJSON_ArrayForEach (rule, rules) {
        const enum test test = rule_test(rule);
        const struct problem problem = {
            .grade = GRADE_UNTESTED, .test = test, .cause = CAUSE_NOT_RUN};
        for (size_t i = 0; i < nodes; i++) {
            struct node *node = &fleet->nodes[i];
            const bool has_figure = node->largest_size[test] || node->logged & TEST_BIT(test);
            if (!matched[test * nodes + i] && has_figure && rule_covers(rule, node))
                fleet_problem(fleet, node, problem,
                              "%s was not measured at the size or type that floors[%d] of the "
                              "criteria is for: give the same --size and --shape.",
                              test_names[test], position);
        }
        position++;
    }
    free(matched);
}
