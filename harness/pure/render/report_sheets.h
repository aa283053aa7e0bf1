/* Saved reports as sheets, which the caller frees. The runs must have their views. */
#pragma once

#include "pure/render/sheet.h"
#include "pure/report/runs.h"

/* A case for each result of the runs. It passes if all was right. */
struct sheet results_sheet(const struct run *runs, int count);
/* Builds the cases and the outcome of a results_sheet one run at a time, starting from no_results.
 * The run may be freed afterwards. */
struct sheet no_results(void);
void results_extend(struct sheet *sheet, const struct run *run, const char *group);
/* Only the cases that the run has in the results_sheet of several. */
struct sheet result_rows(const struct run *run);
/* Whether the run is from run --baseline or accept, and so has a verdict of its own. */
bool run_has_verdict(const struct run *run);
/* That verdict, or else the run's results_sheet. */
struct sheet verdict_sheet(const struct run *run);
