#include "pure/judge/slow/groups.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/statistics.h"
#include "shared/base/text.h"

/* A figure, and the class of hardware whose figures it may be held against. */
struct entry {
    unsigned class;
    double value;
    int index;
};

static int by_class(const void *first, const void *second)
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
    qsort(entries, (size_t)count, sizeof *entries, by_class);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && entries[end].class == entries[first].class)
            end++;
        for (int i = first; i < end; i++) {
            const int middle = first + (end - first - 1) / 2;
            expected[entries[i].index] =
                end - first < least ? NAN : entries[middle + (middle >= i)].value;
        }
    }
}

static unsigned model_of(const struct family *family, int rank)
{
    return text_hash(json_text(json_member(family->ranks[rank].json, "device"), "name"));
}

static bool falls_short(const struct family *family, const struct group *group, double expected)
{
    return group->fastest < family->threshold * expected;
}

int groups_find_slow(const struct family *family, enum grouping_kind kind, struct shortfall **found)
{
    struct entry *entries = allocate((size_t)family->count, sizeof *entries);
    double *expected = allocate((size_t)family->count, sizeof *expected);
    int count = 0, slow = 0;
    for (int i = 0; i < family->count; i++) {
        const struct group *group = &family->groups[i];
        if (group->kind == kind)
            entries[count++] = (struct entry){
                model_of(family, group->first) + (unsigned)group->size, group->value, i};
    }
    expect_from_others(entries, count, 2, expected);
    *found = allocate((size_t)count, sizeof **found);
    for (int i = 0; i < family->count; i++)
        if (family->groups[i].kind == kind && falls_short(family, &family->groups[i], expected[i]))
            (*found)[slow++] = (struct shortfall){&family->groups[i], expected[i]};
    free(entries);
    free(expected);
    return slow;
}

struct unit {
    const struct group *best;
    int pairs, slow_links;
    double usual; /* the upper median of its pairs with sound units */
};

struct tournament {
    const struct family *family;
    const struct group **pairs;
    int count;
    struct unit *units;
};

static int unit_of(const struct tournament *t, const struct group *pair, int side)
{
    const int rank = side ? pair->last : pair->first;
    return pair->kind == GROUPS_NODE_PAIRS ? t->family->ranks[rank].node : rank;
}

/* A slow unit is slow with everyone, while the others reach their best with someone. */
static void find_slow_units(const struct tournament *t, int least, struct shortfall *slow)
{
    const int total = t->family->rank_count;
    struct entry *entries = allocate((size_t)total, sizeof *entries);
    double *expected = allocate((size_t)total, sizeof *expected);
    int count = 0;
    for (int u = 0; u < total; u++)
        if (t->units[u].best)
            entries[count++] = (struct entry){model_of(t->family, u), t->units[u].best->value, u};
    expect_from_others(entries, count, least, expected);
    for (int u = 0; u < total; u++)
        if (t->units[u].best && t->units[u].pairs >= 2 &&
            falls_short(t->family, t->units[u].best, expected[u]))
            slow[u] = (struct shortfall){t->units[u].best, expected[u]};
    free(entries);
    free(expected);
}

static bool is_between_sound(const struct tournament *t, const struct group *pair,
                             const struct shortfall *slow)
{
    return !slow[unit_of(t, pair, 0)].group && !slow[unit_of(t, pair, 1)].group;
}

static void find_usual_rates(const struct tournament *t, const struct shortfall *slow)
{
    struct entry *entries = allocate(2 * (size_t)t->count, sizeof *entries);
    int count = 0;
    for (int i = 0; i < 2 * t->count; i++)
        if (is_between_sound(t, t->pairs[i / 2], slow))
            entries[count++] = (struct entry){(unsigned)unit_of(t, t->pairs[i / 2], i % 2),
                                              t->pairs[i / 2]->value};
    qsort(entries, (size_t)count, sizeof *entries, by_class);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && entries[end].class == entries[first].class)
            end++;
        t->units[entries[first].class].usual = entries[(first + end) / 2].value;
    }
    free(entries);
}

/* Where every unit has a slow link, that is how the machine is wired. */
static void find_slow_links(const struct tournament *t, struct pair_findings *findings)
{
    for (int i = 0; i < t->count; i++) {
        struct unit *a = &t->units[unit_of(t, t->pairs[i], 0)],
                    *b = &t->units[unit_of(t, t->pairs[i], 1)];
        const double expected = fmin(a->usual, b->usual);
        if (!is_between_sound(t, t->pairs[i], findings->units) ||
            !falls_short(t->family, t->pairs[i], expected))
            continue;
        findings->links[findings->link_count++] = (struct shortfall){t->pairs[i], expected};
        a->slow_links++;
        b->slow_links++;
    }
    bool spared = false;
    for (int u = 0; u < t->family->rank_count; u++)
        spared |= t->units[u].usual > 0 && t->units[u].slow_links == 0;
    findings->link_count *= spared;
}

struct pair_findings groups_judge_pairs(const struct family *family, enum grouping_kind kind,
                                        bool across_nodes)
{
    struct tournament t = {family, allocate((size_t)family->count, sizeof(struct group *)), 0,
                           allocate((size_t)family->rank_count, sizeof *t.units)};
    for (int i = 0; i < family->count; i++) {
        const struct group *pair = &family->groups[i];
        if (pair->kind != kind ||
            (family->ranks[pair->first].node != family->ranks[pair->last].node) != across_nodes)
            continue;
        t.pairs[t.count++] = pair;
        for (int side = 0; side < 2; side++) {
            struct unit *unit = &t.units[unit_of(&t, pair, side)];
            unit->best = !unit->best || pair->value > unit->best->value ? pair : unit->best;
            unit->pairs++;
        }
    }
    struct pair_findings findings = {allocate((size_t)family->rank_count, sizeof *findings.units),
                                     allocate((size_t)t.count, sizeof *findings.links), 0};
    /* Of three GPUs, two may simply have a bridge. */
    find_slow_units(&t, across_nodes ? 3 : 4, findings.units);
    find_usual_rates(&t, findings.units);
    find_slow_links(&t, &findings);
    free(t.pairs);
    free(t.units);
    return findings;
}

void pair_findings_free(struct pair_findings *findings)
{
    free(findings->units);
    free(findings->links);
}
