/* The ways to split a job into groups: a result's "grouping". */
#pragma once

enum grouping_kind { GROUPS_NODE, GROUPS_RAIL, GROUPS_NODE_PAIRS, GROUPS_GPU_PAIRS, GROUPS_GIVEN };
/* By enum value, without the last; ends with NULL. */
extern const char *const grouping_names[];
