/* The formats of a sheet, and what they share. */
#pragma once

#include "pure/render/sheet.h"
#include "shared/base/units.h"
#include "shared/base/words.h"

void render_markdown(const struct sheet *sheet, FILE *out);
void render_csv(const struct sheet *sheet, FILE *out);
void render_junit(const struct sheet *sheets, int count, FILE *out);
/* Those two in parts, for more sheets than fit in memory. `labelled` adds the labels' columns. */
void csv_heading(const struct sheet *sheet, bool labelled, FILE *out);
void csv_rows(const struct sheet *sheet, bool labelled, FILE *out);
void junit_start(FILE *out);
void junit_suite(const struct sheet *sheet, FILE *out);
void junit_end(FILE *out);
void render_prometheus(const struct sheet *sheet, FILE *out);

/* A page is its start, any number of parts, and its end. */
void html_start(FILE *out, const char *kind);
void html_start_with_style(FILE *out, const char *kind, const char *more_style);
void html_verdict(const struct sheet *sheet, FILE *out);
void html_cases(const struct sheet *sheet, FILE *out);
/* Only the cases that failed, if any did. */
void html_failures(const struct sheet *sheet, FILE *out);
void html_end(FILE *out);

/* By enum case_outcome. */
extern const char *const outcome_names[];
int sheet_count(const struct sheet *sheet, enum case_outcome outcome);
bool sheet_has_groups(const struct sheet *sheet);
bool sheet_has_messages(const struct sheet *sheet);
/* Whether people see the column: it has a title, and a case has something in it. */
bool sheet_shows(const struct sheet *sheet, int column);
/* The cases, failed before skipped before passed. The caller frees the array. */
const struct sheet_case **sheet_worst_first(const struct sheet *sheet);
/* A cell as people read it. The result may point into `room`. */
const char *case_cell(const struct sheet *sheet, const struct sheet_case *row, int column,
                      struct short_text *room);

/* Lines for people: the sheet's labels, and then its baselines'. The caller frees them. */
struct words sheet_label_lines(const struct sheet *sheet);
/* Such a line, wrapped to the screen. */
void print_labels(FILE *out, const char *lead, const char *text);

void put_markdown(FILE *out, const char *text);
/* For HTML and XML, as text or within an attribute's quotes. */
void put_markup(FILE *out, const char *text);
/* Valid UTF-8 with no control character but the line feed. The caller frees it. */
char *printable_copy(const char *text);
/* One cell of printable text, without its comma. */
void csv_put_text(FILE *out, const char *text);
