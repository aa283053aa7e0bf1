/* The loss curves in CSV. Among results they are further columns of the run's row, because scripts
 * take each row for a result. */
#pragma once

#include "pure/render/sheet.h"
#include "pure/report/runs.h"

/* `results` is the results_sheet of these runs. Adds nothing if none has a loss. */
void add_loss_columns(struct sheet *results, const struct runs *runs);
/* A table of nothing else, with a row for each step. */
void render_loss_rows(const struct runs *runs, FILE *out);
