/* A log's lines, without what terminals and launchers add to them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "pure/import/import.h"

/* Set `next` and `end`, and the rest to zeros. */
struct log_lines {
    const char *next, *end;
    int number;
    bool whole;       /* a line feed ended it */
    bool too_long;    /* it is then given as "" */
    bool before_hole; /* NUL bytes ended it, and more text follows them */
    char line[IMPORT_LINE_LIMIT_BYTES + 1];
};

/* Fills `line`, with no colour codes, and with blanks for all other white space. */
bool log_lines_next(struct log_lines *lines);

/* What tells one job's lines from another's: the text before `end`, such as "node07:" or
 * "[1,0]<stdout>:", without its times. */
struct line_tag {
    char key[128];
};
struct line_tag line_tag_of(const char *line, const char *end);

/* The start of the host's name that ends at `end`. */
const char *host_start(const char *line, const char *end);
/* The whole number after the word and any colon, or `otherwise`. */
int number_after(const char *line, const char *word, int otherwise);
