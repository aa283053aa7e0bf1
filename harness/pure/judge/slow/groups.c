#include "pure/judge/slow/groups.h"

#include <math.h>
#include <stdlib.h>

#include "shared/base/text.h"

/* A rate, which is compared only with those of the same class. */
struct entry {
    unsigned class;
    double value;
    int index;
};

static int by_class_then_value(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    if (a->class != b->class)
        return a->class < b->class ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

/* Sets expected[index] to the upper median of the others in the entry's class, or to NaN if the
 * class has fewer than `least`. */
static void expect_from_others(struct entry *entries, int count, int least, double *expected)
{
    qsort(entries, (size_t)count, sizeof *entries, by_class_then_value);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && entries[end].class == entries[first].class)
            end++;
        const int middle = first + (end - first - 1) / 2;
        for (int i = first; i < end; i++) {
            const int middle_of_others = i <= middle ? middle + 1 : middle;
            expected[entries[i].index] =
                end - first < least ? NAN : entries[middle_of_others].value;
        }
    }
}

static unsigned model_of(const struct group_set *set, int rank)
{
    return text_hash(set->view->by_number[rank]->device_name);
}

static int node_of(const struct group_set *set, int rank)
{
    return set->view->by_number[rank]->node;
}

static bool falls_short(const struct group_set *set, const struct group *group, double expected)
{
    return group->fastest < set->slow_below * expected;
}

int groups_find_slow(const struct group_set *set, enum grouping_kind kind, struct shortfall **found)
{
    struct entry *entries = allocate((size_t)set->count, sizeof *entries);
    double *expected = allocate((size_t)set->count, sizeof *expected);
    int count = 0, slow = 0;
    for (int i = 0; i < set->count; i++) {
        const struct group *group = &set->groups[i];
        if (group->row->grouping_kind == kind)
            entries[count++] = (struct entry){.class = model_of(set, group->first_rank) +
                                                       (unsigned)group->measured->rank_count,
                                              .value = group->measured->value,
                                              .index = i};
    }
    expect_from_others(entries, count, 2, expected);
    *found = allocate((size_t)count, sizeof **found);
    for (int i = 0; i < set->count; i++) {
        const struct group *group = &set->groups[i];
        if (group->row->grouping_kind == kind && falls_short(set, group, expected[i]))
            (*found)[slow++] = (struct shortfall){.group = group, .expected = expected[i]};
    }
    free(entries);
    free(expected);
    return slow;
}

struct pair {
    const struct group *group;
    int ends[2];
};

struct pair_end {
    const struct group *best; /* NULL if it is in no pair */
    int pairs, slow_links;
    double usual; /* the upper median of its pairs that have no slow end */
};

struct pair_set {
    const struct group_set *set;
    struct pair *pairs;
    int count;
    struct pair_end *ends; /* by rank */
};

static void add_pair(struct pair_set *all, const struct group *group)
{
    struct pair pair = {.group = group, .ends = {group->first_rank, group->last_rank}};
    for (int side = 0; side < 2; side++) {
        if (group->row->grouping_kind == GROUPS_NODE_PAIRS)
            pair.ends[side] = node_of(all->set, pair.ends[side]);
        struct pair_end *end = &all->ends[pair.ends[side]];
        if (!end->best || group->measured->value > end->best->measured->value)
            end->best = group;
        end->pairs++;
    }
    all->pairs[all->count++] = pair;
}

/* A slow end is slow with every partner, while the other ends reach full speed with some. */
static void find_slow_ends(const struct pair_set *all, int least, struct shortfall *slow)
{
    const int total = all->set->view->rank_end;
    struct entry *entries = allocate((size_t)total, sizeof *entries);
    double *expected = allocate((size_t)total, sizeof *expected);
    int count = 0;
    for (int i = 0; i < total; i++)
        if (all->ends[i].best)
            entries[count++] = (struct entry){.class = model_of(all->set, i),
                                              .value = all->ends[i].best->measured->value,
                                              .index = i};
    expect_from_others(entries, count, least, expected);
    for (int i = 0; i < total; i++) {
        const struct pair_end *end = &all->ends[i];
        if (end->best && end->pairs >= 2 && falls_short(all->set, end->best, expected[i]))
            slow[i] = (struct shortfall){.group = end->best, .expected = expected[i]};
    }
    free(entries);
    free(expected);
}

static bool has_slow_end(const struct pair *pair, const struct shortfall *slow)
{
    return slow[pair->ends[0]].group || slow[pair->ends[1]].group;
}

static void find_usual_rates(const struct pair_set *all, const struct shortfall *slow)
{
    struct entry *entries = allocate(2 * (size_t)all->count, sizeof *entries);
    int count = 0;
    for (const struct pair *pair = all->pairs; pair < all->pairs + all->count; pair++) {
        if (has_slow_end(pair, slow))
            continue;
        for (int side = 0; side < 2; side++)
            entries[count++] = (struct entry){.class = (unsigned)pair->ends[side],
                                              .value = pair->group->measured->value};
    }
    qsort(entries, (size_t)count, sizeof *entries, by_class_then_value);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && entries[end].class == entries[first].class)
            end++;
        all->ends[entries[first].class].usual = entries[(first + end) / 2].value;
    }
    free(entries);
}

static bool every_end_has_a_slow_link(const struct pair_set *all)
{
    for (int i = 0; i < all->set->view->rank_end; i++)
        if (all->ends[i].usual > 0 && all->ends[i].slow_links == 0)
            return false;
    return true;
}

static void find_slow_links(const struct pair_set *all, struct pair_findings *findings)
{
    for (const struct pair *pair = all->pairs; pair < all->pairs + all->count; pair++) {
        struct pair_end *a = &all->ends[pair->ends[0]], *b = &all->ends[pair->ends[1]];
        const double expected = fmin(a->usual, b->usual);
        if (has_slow_end(pair, findings->ends) || !falls_short(all->set, pair->group, expected))
            continue;
        findings->links[findings->link_count++] =
            (struct shortfall){.group = pair->group, .expected = expected};
        a->slow_links++;
        b->slow_links++;
    }
    if (every_end_has_a_slow_link(all)) /* then that is how the machine is wired */
        findings->link_count = 0;
}

struct pair_findings groups_judge_pairs(const struct group_set *set, enum grouping_kind kind,
                                        bool across_nodes)
{
    const size_t ends = (size_t)set->view->rank_end;
    struct pair_set all = {.set = set,
                           .pairs = allocate((size_t)set->count, sizeof *all.pairs),
                           .ends = allocate(ends, sizeof *all.ends)};
    for (const struct group *group = set->groups; group < set->groups + set->count; group++) {
        const bool crosses = node_of(set, group->first_rank) != node_of(set, group->last_rank);
        if (group->row->grouping_kind == kind && crosses == across_nodes)
            add_pair(&all, group);
    }
    struct pair_findings findings = {.ends = allocate(ends, sizeof *findings.ends),
                                     .links = allocate((size_t)all.count, sizeof *findings.links)};
    /* Within a node it takes four: of three GPUs, two may have an NVLink bridge. */
    find_slow_ends(&all, across_nodes ? 3 : 4, findings.ends);
    find_usual_rates(&all, findings.ends);
    find_slow_links(&all, &findings);
    free(all.pairs);
    free(all.ends);
    return findings;
}

void pair_findings_free(struct pair_findings *findings)
{
    free(findings->ends);
    free(findings->links);
}
