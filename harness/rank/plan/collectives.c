/* The settings that only collectives have: each planned one becomes a result for every operation,
 * placement and grouping that was asked for. */
#include <stdlib.h>

#include "rank/plan/plan.h"

enum { GRAPH_STEPS = 20, ALL_PAIRS_UP_TO = 64, SAMPLED_ROUNDS = 8 };

bool plan_has_groups(const struct options *options)
{
    return options->collective.pairs || options->collective.groups.count;
}

static struct int_list kinds_of(const struct options *options, struct usage usage)
{
    struct int_list kinds = options->collective.groups;
    if (options->collective.pairs && usage.nodes > 1 && usage.most_devices_on_node > 1) {
        list_add(&kinds, GROUPS_NODE); /* with these two, a slow node narrows down to a GPU */
        list_add(&kinds, GROUPS_RAIL);
    }
    if (options->collective.pairs)
        list_add(&kinds, usage.nodes > 1 ? GROUPS_NODE_PAIRS : GROUPS_GPU_PAIRS);
    return kinds;
}

static void make_groupings(struct plan *plan, int lanes)
{
    const struct int_list kinds = kinds_of(plan->options, layout_usage(plan->spread, lanes));
    struct grouping **end = &plan->groupings;
    for (int k = 0; k < kinds.count; k++) {
        const enum grouping_kind kind = (enum grouping_kind)kinds.values[k];
        const int rounds = grouping_rounds(plan->spread, lanes, kind);
        int taken = plan->options->collective.pair_rounds;
        if (!taken)
            taken = rounds < ALL_PAIRS_UP_TO ? rounds : SAMPLED_ROUNDS;
        taken = taken < rounds ? taken : rounds;
        for (int i = 0; i < taken; i++, end = &(*end)->next)
            *end = grouping_make(plan->spread, lanes, kind, (int)((int64_t)i * rounds / taken));
    }
}

static void add(struct plan *plan, const struct measurement *m)
{
    if (plan->count <= PLAN_MAX)
        plan->items[plan->count++] = *m;
}

static void add_settings(struct plan *plan, struct measurement m)
{
    const struct collective_options *o = &plan->options->collective;
    const enum collective kind = workload_catalog[m.workload].kind;
    const int ops = collective_reduces(kind) && o->ops.count ? o->ops.count : 1;
    const int placements = o->placements.count ? o->placements.count : 1;
    m.collective = (struct collective_settings){.root = collective_has_root(kind) ? o->root : 0,
                                                .registration = (enum registration)o->registration};
    if (o->graph)
        m.collective.graph_steps = m.collective.most_slots = GRAPH_STEPS;
    for (int i = 0; i < ops * placements; i++) {
        m.collective.op =
            collective_reduces(kind) ? (enum reduction)o->ops.values[i / placements] : OP_SUM;
        m.collective.in_place = o->placements.values[i % placements];
        add(plan, &m);
    }
}

void plan_expand_collectives(struct plan *plan)
{
    struct measurement *plain = plan->items;
    const int count = plan->count;
    int widest = 0;
    for (int i = 0; i < count; i++)
        if (measurement_is_collective(&plain[i]) && plain[i].lanes > widest)
            widest = plain[i].lanes;
    if (widest > 1)
        make_groupings(plan, widest);

    plan->items = allocate(PLAN_MAX + 1, sizeof *plan->items);
    plan->count = 0;
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && plain[end].lanes == plain[first].lanes &&
               measurements_share_workers(&plain[first], &plain[end]))
            end++;
        /* A grouping's results stay together, since its communicators take seconds to make. They
         * come before the whole job's, because a hang in a small group says more. */
        for (const struct grouping *g = plan->groupings; g && plain[first].lanes == widest;
             g = g->next) {
            for (int i = first; i < end; i++) {
                struct measurement grouped = plain[i];
                grouped.grouping = g;
                if (measurement_is_collective(&grouped))
                    add_settings(plan, grouped);
            }
        }
        for (int i = first; i < end; i++) {
            if (measurement_is_collective(&plain[i]))
                add_settings(plan, plain[i]);
            else
                add(plan, &plain[i]);
        }
    }
    free(plain);
}
