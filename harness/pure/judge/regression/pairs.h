/* --against: whether a program is slower here than in another folder, from pairs of runs. */
#pragma once

#include "pure/judge/regression/compare.h"

/* The median change over the pairs. Its interval holds the true median 19 times in 20, for all of
 * the run's `comparisons` together, even if it is looked at after every pair. With too few pairs,
 * it is unbounded. */
struct change pairs_change(const double *rates, const double *against, int count, int comparisons);
/* True if the interval lies on one side of the threshold. */
bool pairs_are_clear(struct change change, const struct compare_options *options);

/* The answer, in the form of compare_runs. `current` needs no view. The caller deletes it. */
cJSON *compare_pairs(const struct run *current, const struct compare_options *options);
