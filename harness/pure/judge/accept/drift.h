/* Which GPUs and nodes are drifting down, and what the whole fleet has lost. docs/history.md has
 * the rule. */
#pragma once

#include "pure/report/history.h"

/* Adds the drifts to a finished history. */
void history_find_drift(struct history *history);
