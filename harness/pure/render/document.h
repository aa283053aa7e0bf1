/* A document for people to read and print, written once for text, Markdown and HTML. Every text
 * may be anything: each format escapes it. A list or table ends when something else is added. */
#pragma once

#include "pure/render/sheet.h"
#include "pure/render/table.h"
#include "shared/base/words.h"

enum document_block { BLOCK_NONE, BLOCK_FACTS, BLOCK_ITEMS, BLOCK_TABLE };

struct document {
    FILE *out;
    enum format format;
    enum document_block block;
    bool in_section;
    const struct table_column *columns; /* of the open table */
    struct words cells;
    bool *marked; /* by cell */
};

#define DOCUMENT_FORMAT(position) __attribute__((format(printf, position, (position) + 1)))

/* In HTML, it goes between html_start and html_end. */
struct document document_open(enum format format, FILE *out);
void document_close(struct document *d);
/* Ends a list or table now. */
void document_end_block(struct document *d);

void document_title(struct document *d, const char *title, enum case_outcome outcome,
                    const char *headline);
void document_heading(struct document *d, const char *format, ...) DOCUMENT_FORMAT(2);
/* A smaller heading. On paper, what follows it stays on one page if it can. */
void document_section(struct document *d, enum case_outcome outcome, const char *format, ...)
    DOCUMENT_FORMAT(3);
void document_text(struct document *d, const char *format, ...) DOCUMENT_FORMAT(2);
/* An item of a list. */
void document_item(struct document *d, const char *format, ...) DOCUMENT_FORMAT(2);
/* A name and its value. An empty value adds nothing. */
void document_fact(struct document *d, const char *name, const char *format, ...)
    DOCUMENT_FORMAT(3);
/* One line for a shell, which is never broken where a copy would show it. */
void document_command(struct document *d, const char *command);
/* A text under its name, with its own lines and tabs. Plain text neither wraps nor indents it, so
 * that it can be copied. */
void document_verbatim(struct document *d, const char *name, const char *text);
/* Lines to fill in by hand. HTML only. */
void document_signature(struct document *d);

/* The columns end with one that has no title, and must outlive the table. One that is empty in
 * every row is left out. TABLE_LABEL is for prose, and TABLE_TEXT for what must not be broken. A
 * column titled "verdict" is coloured. */
void document_table(struct document *d, const struct table_column *columns);
/* Cells fill the rows in turn, so give every one. */
void document_cell(struct document *d, const char *format, ...) DOCUMENT_FORMAT(2);
/* As describe_figure writes it; NaN is empty. */
void document_figure(struct document *d, double value);

/* Makes the latest cell stand out as bad, except in text. */
void document_mark(struct document *d, bool bad);

/* Of a verdict, or of a problem's grade. */
enum case_outcome outcome_of_verdict(const char *word);
