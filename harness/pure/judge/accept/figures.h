/* Which of a report's figures say something about one GPU, one node or the cluster. */
#pragma once

#include "pure/judge/accept/fleet.h"

/* The last part of fleet_read. Figures point to devices, so none may be added after it. */
void fleet_read_figures(struct fleet *fleet);

/* Both order as strcmp does. The first ignores the path. */
int conditions_compare_but_path(const struct conditions *a, const struct conditions *b);
int conditions_compare(const struct conditions *a, const struct conditions *b);
/* They are of the same device, node or cluster, under the same conditions. */
bool figures_share_subject(const struct figure *a, const struct figure *b);
bool figures_share_run(const struct figure *a, const struct figure *b);

/* The rank numbers that a result's entries lie among. */
struct rank_span {
    int first, count;
};
struct rank_span row_rank_span(const struct row *row);
/* From 0; or -1 if the rank is outside. */
int span_place(struct rank_span span, int rank);
