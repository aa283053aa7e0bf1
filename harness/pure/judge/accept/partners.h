/* Whom a node was paired with, and how each pair went. */
#pragma once

#include "pure/judge/accept/fleet.h"

/* Pairs that say something about each other. A run of accept has one such set. Imported logs have
 * one for each collective and number of GPUs, since a fault may show in only some of those. */
struct pair_set {
    const struct view *report; /* any file of the run */
    const struct row *row;     /* any result of the set */
};

bool pair_sets_are_one(struct pair_set a, struct pair_set b);
bool pair_set_holds(struct pair_set set, const struct view *report, const struct row *row);
/* The other node that the result blames, if it blames this one and just one more; or NULL. */
const struct node *blamed_with(const struct fleet *fleet, const struct node *node,
                               const struct row *row);

struct partner {
    const struct node *node;
    const struct figure *figure;         /* the pair's best; NULL if it did not finish */
    const struct failed_result *failure; /* NULL if it did */
};

/* By host. A partner with which it both finished and failed is there twice. */
struct partners {
    struct partner *items; /* the caller frees them */
    int count, unfinished;
};

struct partners partners_of(const struct fleet *fleet, const struct node *node,
                            struct pair_set set);
