/* How to run a user's program: how many copies, in which mode, and the command that does it. */
#pragma once

#include "shared/base/json.h"

/* The report's "recommendation", or NULL if its results leave nothing to choose. */
cJSON *recommend(const cJSON *report);
