/* The times that reports hold: "2026-01-31T02:00:00Z". */
#pragma once

/* As Unix time; NaN for any other text. */
double date_seconds(const char *when);
