/* The least that a figure may be: by the site's criteria, or else by the built-in table. */
#pragma once

#include "pure/judge/accept/fleet.h"

struct floor {
    double least;      /* NaN if nothing applies */
    const cJSON *rule; /* of the criteria; NULL for the table */
    char basis[320];   /* where it comes from; or why the table's row does not apply, or "" */
};

struct floor floor_for(const struct fleet *fleet, const struct figure *figure);
/* The table's part of that. */
struct floor table_floor(const struct figure *figure);
bool table_knows(const char *model);
/* How many NVLinks every GPU of that model has; 0 if the table does not say. */
int table_nvlinks(const char *model);
/* The built-in floor for one of the NETWORK_TESTS. */
struct floor network_floor(const struct fleet *fleet, const struct figure *figure);

/* True if the rule is meant for this node, whatever sizes and types it was measured at. */
bool rule_covers(const cJSON *rule, const struct node *node);
bool rule_matches(const cJSON *rule, const struct figure *figure);

/* True if NVML showed a power limit below the GPU's default. */
bool power_is_lowered(const struct device *device);
