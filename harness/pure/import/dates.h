/* Dates as logs have them. One that names no offset is taken as UTC. */
#pragma once

#include <time.h>

/* The date that the text starts with: 2026-03-01, with or without a time, a fraction and an offset,
 * or what `date` prints. 0 if there is none. *end, unless it is NULL, gets what follows. */
time_t date_at(const char *text, const char **end);
/* The first date with a time that starts within the first `length` bytes, or 0. */
time_t date_within(const char *text, size_t length);
