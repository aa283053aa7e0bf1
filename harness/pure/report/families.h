/* Sorting a report's results into families: those that have the same key, such as one workload. */
#pragma once

#include "pure/report/view.h"

/* In the report's order. */
struct family {
    const struct row **rows;
    int count;
};

/* In order of their first rows. */
struct families {
    struct family *items;
    int count;
    const struct row **storage;
};

enum { FAMILY_KEY_MAX = 2560 };
/* Writes a row's key. A row whose key is left empty is in no family. */
typedef void family_key(const struct row *row, char *key, size_t size);

/* Takes time in proportion to n log n. */
struct families families_make(const struct view *view, family_key *write_key);
void families_free(struct families *families);
