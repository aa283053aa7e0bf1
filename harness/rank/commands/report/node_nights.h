/* Keeps many nightly reports small while one node's sheet is made from them. Once newer runs have
 * repeated all its tests, a report keeps only what can still bear on that node: its own results,
 * and those of nodes with a fault that a later run does not clear. */
#pragma once

#include "shared/base/json.h"

/* Starts as zeros, but for the name. */
struct node_nights {
    const char *name; /* of the node, as the user gave it */
    int count;
    struct whole_night *whole; /* the reports that are not yet thinned */
};

/* May thin this report, or ones that were added before. They come in any order. */
void node_nights_add(struct node_nights *nights, cJSON *report);
/* The reports stay the caller's. */
void node_nights_free(struct node_nights *nights);
