/* Saved reports in each format. The reports have passed report_check. */
#pragma once

#include "pure/render/sheet.h"
#include "pure/report/runs.h"

/* The caller frees these sheets. The first has a case for each result of the runs, and says whether
 * all was right. The second is the verdict that a run holds, or else the same. */
struct sheet results_sheet(const struct run *runs, int count);
struct sheet verdict_sheet(const struct run *run);
/* Each rank's own rates, for Prometheus. */
struct sheet ranks_sheet(const struct run *runs, int count);

/* The newest run in full, and the trends over all. */
void render_page(const struct runs *runs, FILE *out);
