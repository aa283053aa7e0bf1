/* Which groups of a collective are slower than similar groups. */
#pragma once

#include "pure/report/view.h"

/* A group of two or more ranks, all of which the report has. */
struct group {
    const struct view_group *measured;
    const struct row *row;
    int first_rank, last_rank;
    /* The highest of its value and its samples. It is judged by this, since a disturbance only ever
     * slows. */
    double fastest;
};

/* The groups of results that differ only in their grouping. */
struct group_set {
    const struct view *view;
    struct group *groups;
    int count;
    double margin; /* for slow_compare */
};

/* A slow group, and the rate of similar ones. */
struct shortfall {
    const struct group *group; /* NULL if nothing was slow */
    double expected;
};

/* Of GROUPS_NODE or GROUPS_RAIL: those that are slower than the others of their size and GPU model.
 * Returns their number. The caller frees *found. */
int groups_find_slow(const struct group_set *set, enum grouping_kind kind,
                     struct shortfall **found);

/* A pair has two ends. An end is a rank, or in pairs of nodes, a node: its lowest rank. */
struct pair_findings {
    struct shortfall *ends;  /* by rank: one of the end's slow pairs, if it is to blame for them */
    struct shortfall *links; /* slow pairs for which neither end is to blame */
    int link_count;
};

/* Pairs within a node and pairs across nodes are judged apart. */
struct pair_findings groups_judge_pairs(const struct group_set *set, enum grouping_kind kind,
                                        bool across_nodes);
void pair_findings_free(struct pair_findings *findings);
