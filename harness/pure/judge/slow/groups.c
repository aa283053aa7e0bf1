#include "pure/judge/slow/groups.h"

#include <math.h>
#include <stdlib.h>

#include "pure/judge/slow/pairs.h"
#include "shared/base/slow.h"
#include "shared/base/text.h"

/* Of three GPUs, two may have an NVLink bridge that the report does not show. */
enum { LEAST_GPUS_TO_BLAME = 4 };

/* A group, as seen from one of its ends. */
struct entry {
    unsigned class; /* only those of one class are compared */
    int end;
    const struct group *group;
    struct standard standard;
};

static int by_class_then_end(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    if (a->class != b->class)
        return a->class < b->class ? -1 : 1;
    return a->end - b->end;
}

/* Each end counts with its best group, which shows what the path can do. */
static void compare_class(struct entry *entries, int count, double margin)
{
    struct rated_part *parts = allocate((size_t)count, sizeof *parts);
    int ends = 0;
    for (int i = 0; i < count; i++) {
        if (i == 0 || entries[i].end != entries[i - 1].end)
            parts[ends++].owner = entries[i].end;
        parts[ends - 1].value = fmax(parts[ends - 1].value, entries[i].group->fastest);
    }
    slow_compare(parts, ends, margin);
    for (int i = 0, end = 0; i < count; i++) {
        end += i > 0 && entries[i].end != entries[i - 1].end;
        entries[i].standard = parts[end].best;
    }
    free(parts);
}

static void compare_entries(struct entry *entries, int count, double margin)
{
    qsort(entries, (size_t)count, sizeof *entries, by_class_then_end);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && entries[end].class == entries[first].class)
            end++;
        compare_class(entries + first, end - first, margin);
    }
}

static bool is_on_nvlink(const struct view_rank *a, const struct view_rank *b)
{
    if (a->node == b->node)
        return a->nvlinks > 0 && b->nvlinks > 0;
    return *a->nvlink_domain && strcmp(a->nvlink_domain, b->nvlink_domain) == 0;
}

/* The same for groups of the same GPUs and size, on the same kind of path. */
static unsigned class_of(const struct group_set *set, const struct group *group)
{
    const struct view_rank *a = view_rank_numbered(set->view, group->first_rank),
                           *b = view_rank_numbered(set->view, group->last_rank);
    const bool is_pair = group->row->grouping_kind >= GROUPS_NODE_PAIRS;
    char text[64];
    TEXT_SET(text, "%u %d %g %d", text_hash(a->device_name) + text_hash(b->device_name),
             group->measured->rank_count, group->measured->limit, is_pair && is_on_nvlink(a, b));
    return text_hash(text);
}

int groups_find_slow(const struct group_set *set, enum grouping_kind kind, struct shortfall **found)
{
    struct entry *entries = allocate((size_t)set->count, sizeof *entries);
    int count = 0, slow = 0;
    for (const struct group *group = set->groups; group < set->groups + set->count; group++)
        if (group->row->grouping_kind == kind)
            entries[count++] = (struct entry){
                .class = class_of(set, group), .end = group->first_rank, .group = group};
    compare_entries(entries, count, set->margin);
    *found = allocate((size_t)count, sizeof **found);
    for (const struct entry *e = entries; e < entries + count; e++)
        if (falls_short(e->group->fastest, e->standard))
            (*found)[slow++] = (struct shortfall){.group = e->group, .expected = e->standard.rate};
    free(entries);
    return slow;
}

/* The pairs of one kind. Both arrays are in the same order. */
struct pair_set {
    struct pair *pairs;
    struct shortfall *found;
    int count;
};

static int end_of(const struct group_set *set, const struct group *group, int side)
{
    const struct view_rank *rank =
        view_rank_numbered(set->view, side ? group->last_rank : group->first_rank);
    return group->row->grouping_kind == GROUPS_NODE_PAIRS ? rank->node : rank->number;
}

/* A pair is slow if it is so by the standard of either end. */
static struct pair_set mark_slow_pairs(const struct group_set *set, struct entry *entries,
                                       int count)
{
    struct pair_set all = {.pairs = allocate((size_t)count, sizeof *all.pairs),
                           .found = allocate((size_t)count, sizeof *all.found)};
    struct standard *standards = allocate((size_t)set->count, sizeof *standards);
    compare_entries(entries, count, set->margin);
    for (const struct entry *e = entries; e < entries + count; e++)
        if (e->standard.limit > standards[e->group - set->groups].limit)
            standards[e->group - set->groups] = e->standard;
    int path = 0;
    for (const struct entry *e = entries; e < entries + count; e++) {
        const struct standard standard = standards[e->group - set->groups];
        path += e > entries && e->class != e[-1].class;
        if (e->end != end_of(set, e->group, 0))
            continue;
        all.pairs[all.count] = (struct pair){.ends = {e->end, end_of(set, e->group, 1)},
                                             .path = path,
                                             .bad = falls_short(e->group->fastest, standard)};
        all.found[all.count++] = (struct shortfall){.group = e->group, .expected = standard.rate};
    }
    free(standards);
    return all;
}

/* Adds the slow pairs whose ends are clear. If every end has one, that is how the machine is wired.
 */
static void find_slow_links(struct pair_set all, const enum standing *standings, int ends,
                            struct pair_findings *findings)
{
    struct {
        bool paired, has_slow_link;
    } *marks = allocate((size_t)ends, sizeof *marks);
    for (int i = 0; i < all.count; i++) {
        const int a = all.pairs[i].ends[0], b = all.pairs[i].ends[1];
        if (standings[a] == STANDING_GUILTY || standings[b] == STANDING_GUILTY)
            continue;
        marks[a].paired = marks[b].paired = true;
        if (!all.pairs[i].bad)
            continue;
        marks[a].has_slow_link = marks[b].has_slow_link = true;
        if (standings[a] == STANDING_CLEAR && standings[b] == STANDING_CLEAR)
            findings->links[findings->link_count++] = all.found[i];
    }
    bool is_wiring = true;
    for (int end = 0; end < ends; end++)
        is_wiring &= !marks[end].paired || marks[end].has_slow_link;
    if (is_wiring)
        findings->link_count = 0;
    free(marks);
}

struct pair_findings groups_judge_pairs(const struct group_set *set, enum grouping_kind kind,
                                        bool across_nodes)
{
    const int ends = set->view->rank_end;
    struct entry *entries = allocate(2 * (size_t)set->count, sizeof *entries);
    int count = 0;
    for (const struct group *group = set->groups; group < set->groups + set->count; group++) {
        const bool crosses = view_rank_numbered(set->view, group->first_rank)->node !=
                             view_rank_numbered(set->view, group->last_rank)->node;
        if (group->row->grouping_kind != kind || crosses != across_nodes ||
            group->first_rank == group->last_rank)
            continue;
        for (int side = 0; side < 2; side++)
            entries[count++] = (struct entry){
                .class = class_of(set, group), .end = end_of(set, group, side), .group = group};
    }
    const struct pair_set all = mark_slow_pairs(set, entries, count);
    enum standing *standings = pairs_blame(all.pairs, all.count, ends);
    struct pair_findings findings = {.ends = allocate((size_t)ends, sizeof *findings.ends),
                                     .links = allocate((size_t)all.count, sizeof *findings.links)};
    const bool can_blame = across_nodes || set->view->rank_count >= LEAST_GPUS_TO_BLAME;
    for (int i = 0; i < all.count && can_blame; i++)
        for (int side = 0; side < 2; side++)
            if (all.pairs[i].bad && standings[all.pairs[i].ends[side]] == STANDING_GUILTY)
                findings.ends[all.pairs[i].ends[side]] = all.found[i];
    find_slow_links(all, standings, ends, &findings);
    free(entries);
    free(all.pairs);
    free(all.found);
    free(standings);
    return findings;
}

void pair_findings_free(struct pair_findings *findings)
{
    free(findings->ends);
    free(findings->links);
}
