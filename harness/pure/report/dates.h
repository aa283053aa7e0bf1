/* The times that reports hold: "2026-01-31T02:00:00Z". */
#pragma once

#include <stdbool.h>

#include "shared/base/units.h"

/* As Unix time; NaN for any other text. */
double date_seconds(const char *when);
/* In UTC and in that very form, so that times can be sorted as texts. */
bool date_is_as_written(const char *when);
/* "2026-01-31", for a day that is counted from 1970. */
struct short_text date_of_day(int day);
