/* The plan for a user's program. Its "ranks" are lanes, as everywhere; a copy of the program stands
 * where a worker would. */
#pragma once

#include "rank/plan/plan.h"

enum { SEARCH_COPIES_MAX = 16 };

/* True if the user has left it to gpubench what to measure. */
bool program_is_searched(const struct options *options);
/* The most copies that the plan may pack on one GPU. */
int program_most_sharers(const struct options *options, enum backend backend);
/* The limits that a search tries for that many copies on a GPU. */
struct int_list program_percentages(const struct options *options, int copies);

/* shares[n] has n lanes on the first GPU. In a search, every measurement starts as dormant. */
enum status plan_make_for_program(const struct options *options, const struct layout *spread,
                                  const struct layout *shares, struct plan *plan);

/* How many lanes the copy at that position has; 0 if the lane belongs to an earlier copy. */
int measurement_copy_lanes(const struct measurement *measurement, int position);
/* How many runs' worth of work one run of that copy is. */
int measurement_copy_work(const struct measurement *measurement, int position);
