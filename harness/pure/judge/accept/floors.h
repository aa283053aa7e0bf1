/* The least that a figure may be: by the site's criteria, or else built in. A rule is an item of
 * the criteria's "floors". */
#pragma once

#include "pure/judge/accept/fleet.h"

struct floor {
    double least;      /* NaN if none applies */
    const cJSON *rule; /* NULL if it is built in */
    char basis[320];   /* where it comes from; or why the built-in one does not apply, or "" */
};

struct floor floor_for(const struct fleet *fleet, const struct figure *figure);
/* The built-in floor for a test within a node. */
struct floor model_floor(const struct figure *figure);
/* The built-in floor for one of the NETWORK_TESTS. */
struct floor network_floor(const struct fleet *fleet, const struct figure *figure);
/* A share of `limit`, which is the rate "that ..."; none unless the limit is positive. */
struct floor floor_of_share(double share, double limit, const char *unit, const char *that);
#define NVLINK_COLLECTIVE_SHARE 0.4

/* True if the rule is meant for this node, whatever sizes and types it was measured at. */
bool rule_covers(const cJSON *rule, const struct node *node);
/* In bytes; NaN if it states none. */
double rule_size(const cJSON *rule);
bool rule_matches(const cJSON *rule, const struct figure *figure);

/* True if NVML showed a power limit below the GPU's default. */
bool power_is_lowered(const struct device *device);
