/* Finding the parts of a table's row in a line.
 *
 * nccl-tests prints a row in pieces: the size and settings, then the figures out of place, then
 * those in place. Anything may stand before the first piece, and other output may follow any piece
 * without even a blank. */
#pragma once

#include "pure/import/nccl_run.h"

struct table_layout {
    int halves;  /* 2, or 1 if it has only one placement */
    int columns; /* in each half */
    int check;   /* the position there of "#wrong" or "error" */
    bool counts_wrong, cpu_time, only_in_place;
};

/* For a table whose headings were lost. */
#define USUAL_LAYOUT ((struct table_layout){.halves = 2, .columns = 4, .check = 3})

/* Reads the line of headings, from "size" on. False if it has no columns for bandwidth. */
bool layout_read(const char *headings, struct table_layout *layout);

/* Where a piece begins and ends. `start` is NULL if there is none. */
struct piece {
    const char *start, *end;
};

/* The first size, count, type, reduction and root in the text. */
struct piece row_find_start(const char *text, struct nccl_row *row);
/* The first figures of one placement that begin before `limit`, which may be NULL. */
struct piece row_find_half(const char *text, const char *limit, const struct table_layout *layout,
                           struct nccl_half *half);
