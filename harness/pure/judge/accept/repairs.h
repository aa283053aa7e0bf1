/* When a fault that an earlier run found stops counting. */
#pragma once

#include "pure/judge/accept/problems.h"

/* The part of fleet_read that marks the nodes which the user or a report says were repaired. */
void fleet_read_repairs(struct fleet *fleet, const char *hosts);
/* It was repaired after that date, and a run that came to its end has had it since. */
bool node_was_repaired_after(const struct node *node, const char *date);

enum problem_age {
    PROBLEM_IS_CURRENT,
    PROBLEM_IS_GONE,
    PROBLEM_MAY_RETURN,  /* a later run did not show it, but that proves nothing of its kind */
    PROBLEM_AWAITS_TEST, /* the node was repaired, and the test has not been repeated */
};

/* A NULL node is the cluster. */
enum problem_age problem_age(const struct fleet *fleet, const struct node *node,
                             const struct problem *problem);
/* The same for a fault between these nodes that none of them is blamed for. */
bool is_gone_between(const struct fleet *fleet, struct node *const *nodes, int count,
                     const struct problem *problem);
