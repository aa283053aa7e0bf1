#include "rank/plan/groups.h"

#include <stdlib.h>

struct entry {
    int colour, rank, position;
};

static int by_colour(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    return a->colour != b->colour ? (a->colour > b->colour) - (a->colour < b->colour)
                                  : a->rank - b->rank;
}

/* A negative colour sits out. Within a group, lanes keep the order of their ranks. */
static struct grouping *collect(const struct layout *layout, int lanes, const int *colours,
                                int least)
{
    struct grouping *grouping = allocate(1, sizeof *grouping);
    struct entry *entries = allocate((size_t)lanes, sizeof *entries);
    grouping->members = allocate((size_t)lanes, sizeof *grouping->members);
    for (int i = 0; i < lanes; i++)
        entries[i] =
            (struct entry){.colour = colours[i], .rank = layout->lanes[i].rank, .position = i};
    qsort(entries, (size_t)lanes, sizeof *entries, by_colour);
    for (int first = 0, end = 0; first < lanes; first = end) {
        while (end < lanes && entries[end].colour == entries[first].colour)
            end++;
        const bool runs = entries[first].colour >= 0 && end - first >= least;
        for (int i = first; i < end; i++)
            grouping->members[entries[i].position] =
                runs ? (struct member){.group = grouping->count,
                                       .rank = i - first,
                                       .ranks = end - first}
                     : (struct member){.group = -1, .rank = 0, .ranks = 1};
        grouping->count += runs;
    }
    free(entries);
    return grouping;
}

int grouping_rounds(const struct layout *layout, int lanes, enum grouping_kind kind)
{
    const int units = kind == GROUPS_GPU_PAIRS ? lanes : layout_usage(layout, lanes).nodes;
    return kind < GROUPS_NODE_PAIRS ? 1 : units - 1 + units % 2;
}

/* A round-robin tournament: the last unit stays put while the others turn. With an odd number
 * there is no last, and whoever would meet it sits out. Gives the lower of the two. */
static int pair_of(int unit, int round, int rounds)
{
    int other = (2 * round - unit + rounds) % rounds;
    if (unit == rounds)
        other = round;
    else if (unit == round)
        other = rounds;
    return unit < other ? unit : other;
}

static int fewest_on_a_node(const struct layout *layout, int lanes)
{
    int fewest = lanes;
    for (int i = 0; i < lanes; i++)
        if ((i + 1 == lanes || layout->lanes[i + 1].local_index == 0) &&
            layout->lanes[i].local_index < fewest)
            fewest = layout->lanes[i].local_index + 1;
    return fewest;
}

struct grouping *grouping_make(const struct layout *layout, int lanes, enum grouping_kind kind,
                               int round)
{
    /* Every node brings the same number of lanes to a pair, so that all pairs compare. */
    const int rounds = grouping_rounds(layout, lanes, kind), each = fewest_on_a_node(layout, lanes);
    int *colours = allocate((size_t)lanes, sizeof *colours);
    for (int i = 0, node = -1; i < lanes; i++) {
        const int local_index = layout->lanes[i].local_index;
        node += local_index == 0;
        if (kind == GROUPS_NODE_PAIRS)
            colours[i] = local_index < each ? pair_of(node, round, rounds) : -1;
        else if (kind == GROUPS_GPU_PAIRS)
            colours[i] = pair_of(i, round, rounds);
        else
            colours[i] = kind == GROUPS_NODE ? node : local_index;
    }
    struct grouping *grouping =
        collect(layout, lanes, colours, kind == GROUPS_NODE_PAIRS ? 2 * each : 2);
    grouping->kind = kind;
    grouping->round = round;
    free(colours);
    return grouping;
}

struct grouping *grouping_by_colour(const struct layout *layout, const int *colours)
{
    struct grouping *grouping = collect(layout, layout->count, colours, 1);
    grouping->kind = GROUPS_GIVEN;
    return grouping;
}

void grouping_free(struct grouping *grouping)
{
    for (struct grouping *next = NULL; grouping; grouping = next) {
        next = grouping->next;
        free(grouping->members);
        free(grouping);
    }
}

int grouping_key(const struct grouping *grouping)
{
    return 1 + (int)grouping->kind + grouping->round * (GROUPS_GIVEN + 1);
}
