/* The output of gpubench report. docs/reports.md describes each format. */
#pragma once

#include <stdio.h>

#include "pure/report/runs.h"
#include "shared/base/format.h"

/* On standard output: what each run itself printed. */
void print_reports(const struct runs *runs);
/* In any format but text and JSON. */
void render_reports(const struct runs *runs, enum format format, FILE *out);
