/* The one writer of tables for the terminal. Columns are as wide as their contents, and a column
 * that is empty in every row is left out. Cells may hold any text: it is made printable. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum table_fit {
    TABLE_NUMBER, /* aligned to the right; the default */
    TABLE_TEXT,   /* this and the rest are aligned to the left */
    /* Where the table is wider than the screen: */
    TABLE_LABEL, /* a long cell gets a line of its own, above its row */
    TABLE_CUT,   /* a long cell is cut short, with a ~ */
};

struct table_column {
    const char *title;
    enum table_fit fit;
};

enum { TABLE_COLUMNS_MAX = 20 };

/* Start with the columns, and the rest zero. The first column without a title ends them. */
struct table {
    struct table_column columns[TABLE_COLUMNS_MAX];
    struct table_row *rows;
    int count;
};

void table_add_row(struct table *table);
/* Fills the next cell of the latest row. Cells that are never filled are empty. */
void table_add_cell(struct table *table, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* A figure as describe_figure writes it, or "-" for NaN. */
void table_add_figure(struct table *table, double value);
void table_skip_cell(struct table *table);
/* Prose under the latest row. */
void table_add_remark(struct table *table, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Prints a blank line and the heading, if there is one, and the table; and frees its rows. A table
 * without rows prints nothing. */
void table_print(struct table *table, const char *heading, FILE *out);
