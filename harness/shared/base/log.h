/* Prose for people, wrapped to the screen. */
#pragma once

#include <stdio.h>

enum { SCREEN_COLUMNS = 80 };

/* Prints prefix, then the text wrapped under itself. A line feed in the text starts a new line. */
void print_wrapped(FILE *out, const char *prefix, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A diagnostic on stderr. Its lines stay whole, so that logs can be searched. */
void log_message(const char *format, ...) __attribute__((format(printf, 1, 2)));
