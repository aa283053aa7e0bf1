/* Saved reports as one HTML page. */
#pragma once

#include <stdio.h>

#include "pure/report/runs.h"

/* The newest run in full, and the trends over all. */
void render_page(const struct runs *runs, FILE *out);
