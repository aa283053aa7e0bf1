/* The command that repeats the test in which a node had a problem. It is only ever shown. */
#pragma once

#include "pure/render/node_evidence.h"

enum company {
    WITH_OTHERS, /* the partners and comparable nodes that the verdict needs */
    ALONE,
};

/* One line for a shell, which the caller frees. A NULL problem stands for all of the node's tests.
 * Gives "" where there is none, as for a test between nodes and ALONE. */
char *repeat_command(const struct node_evidence *e, const cJSON *problem, enum company company);
