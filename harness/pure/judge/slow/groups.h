/* A report's groups as plain arrays, and which of them are slower than their likes. */
#pragma once

#include "pure/report/grouping.h"
#include "shared/base/json.h"

struct ranked {
    const cJSON *json; /* in the report's "ranks" */
    int node;          /* the number of the node's lowest rank */
};

struct group {
    const cJSON *json, *result;
    enum grouping_kind kind;
    int size, first, last; /* ranks */
    double value, fastest;
};

/* The groups of results that differ in nothing but their grouping. */
struct family {
    const struct ranked *ranks; /* by number */
    int rank_count;
    struct group *groups;
    int count;
    double threshold; /* slow is below this share of what is expected, in every sample */
};

/* What was slow, and how fast its likes were. */
struct shortfall {
    const struct group *group;
    double expected;
};

/* Of GROUPS_NODE or GROUPS_RAIL: those that are slower than the others of their size and model.
 * The caller frees *found. */
int groups_find_slow(const struct family *family, enum grouping_kind kind,
                     struct shortfall **found);

/* A unit is a rank, or in pairs of nodes, a node. */
struct pair_findings {
    struct shortfall *units; /* by unit: its best pair, if even that is slow */
    struct shortfall *links; /* slow pairs of units that are otherwise sound */
    int link_count;
};

/* GPU pairs within a node and across nodes are judged apart. */
struct pair_findings groups_judge_pairs(const struct family *family, enum grouping_kind kind,
                                        bool across_nodes);
void pair_findings_free(struct pair_findings *findings);
