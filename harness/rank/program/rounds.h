/* For the search, which takes first rounds by itself. Collective. */
#pragma once

#include "rank/program/trial.h"

/* Adds one round to the result, if it is still open. */
void take_round(const struct trial *trial);
