#include "pure/judge/accept/partners.h"

#include <stdlib.h>
#include <string.h>

bool pair_sets_are_one(struct pair_set a, struct pair_set b)
{
    if (strcmp(a.report->when, b.report->when) != 0 || a.row->imported != b.row->imported)
        return false;
    return !a.row->imported ||
           (a.row->ranks == b.row->ranks && strcmp(a.row->workload, b.row->workload) == 0);
}

bool pair_set_holds(struct pair_set set, const struct view *report, const struct row *row)
{
    return row->grouping_kind == GROUPS_NODE_PAIRS &&
           pair_sets_are_one(set, (struct pair_set){report, row});
}

static void add(struct partners *all, struct partner partner)
{
    all->items = grow_array(all->items, all->count, sizeof partner);
    all->items[all->count++] = partner;
}

const struct node *blamed_with(const struct fleet *fleet, const struct node *node,
                               const struct row *row)
{
    const char *other = NULL;
    bool is_blamed = false;
    for (const struct view_blamed *b = row->blamed; b < row->blamed + row->blamed_count; b++) {
        if (strcmp(b->host, node->host) == 0)
            is_blamed = true;
        else if (other && strcmp(b->host, other) != 0)
            return NULL;
        else
            other = b->host;
    }
    return is_blamed && other ? fleet_node(fleet, other) : NULL;
}

/* For one partner: the fastest figure first, and the failures last. */
static int by_partner(const void *first, const void *second)
{
    const struct partner *a = first, *b = second;
    if (a->node != b->node)
        return a->node < b->node ? -1 : 1;
    const double x = a->figure ? a->figure->value : 0, y = b->figure ? b->figure->value : 0;
    return x != y ? (x < y) - (x > y) : (a->failure > b->failure) - (a->failure < b->failure);
}

struct partners partners_of(const struct fleet *fleet, const struct node *node, struct pair_set set)
{
    struct partners all = {0};
    for (const struct figure *f = fleet->figures; f < fleet->figures + fleet->figure_count; f++)
        if (f->node == node && f->partner && f->at_largest_size &&
            pair_set_holds(set, f->report, f->row))
            add(&all, (struct partner){.node = f->partner, .figure = f});
    for (int i = 0; i < fleet->failure_count; i++) {
        const struct failed_result *failure = &fleet->failures[i];
        const struct node *other = pair_set_holds(set, failure->report, failure->row)
                                       ? blamed_with(fleet, node, failure->row)
                                       : NULL;
        if (other)
            add(&all, (struct partner){.node = other, .failure = failure});
    }
    if (all.count)
        qsort(all.items, (size_t)all.count, sizeof *all.items, by_partner);

    struct partners kept = {.items = all.items};
    for (int i = 0; i < all.count; i++) {
        const struct partner next = all.items[i], *last = &kept.items[kept.count - (i > 0)];
        if (i > 0 && last->node == next.node && !last->figure == !next.figure)
            continue;
        kept.items[kept.count++] = next;
        kept.unfinished += !next.figure;
    }
    return kept;
}
