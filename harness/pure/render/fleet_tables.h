/* The tables of the fleet's page, each under its heading. `nodes` are nodes_worst_first's. */
#pragma once

#include "pure/render/document.h"

void fleet_add_problems(struct document *d, const cJSON *acceptance, const cJSON *const *nodes);
void fleet_add_repairs(struct document *d, const cJSON *const *nodes);
void fleet_add_coverage(struct document *d, const cJSON *acceptance, const cJSON *const *nodes);

/* In fleet_figures.c. */
void fleet_add_figures(struct document *d, const cJSON *acceptance);
void fleet_add_nodes(struct document *d, const cJSON *const *nodes);
