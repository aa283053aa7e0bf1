/* Whether two measured results differ, and how much one varies within itself. */
#pragma once

#include "pure/report/view.h"
#include "shared/base/statistics.h"

/* A result against its baseline, with the noise that the report gives. */
struct difference row_difference(const struct row *row, struct comparison comparison);
/* The same for any two results, with the noise of their samples. */
struct difference rows_difference(const struct row *row, const struct row *base);
/* The lowest and the highest of its rounds' medians. */
struct range row_range(const struct row *row);
/* How far apart those are, as a share of its value. */
double row_variation(const struct row *row);
