#include "pure/render/document.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/sheet_formats.h"
#include "pure/report/describe.h"
#include "pure/report/training.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { FACT_NAME_WIDTH = 16 };
/* A short table stays on one page. On a narrow screen, a wordy one has its cells one below another.
 */
enum { SHORT_ROWS = 20, WORDY_COLUMNS = 3 };

static const char style[] =
    ".paper header small{font-size:14px}.paper h2+p{color:inherit}.paper p{margin:8px 0}"
    ".paper h2{border-bottom:1px solid var(--line);margin-bottom:8px}"
    ".paper h3{font-size:16px;margin:18px 0 4px}.paper ul{margin:6px 0;padding-left:20px}\n"
    ".paper dl{display:grid;grid-template-columns:9.5em 1fr;gap:2px 12px;margin:10px 0}"
    ".paper dt{color:var(--soft)}.paper dd{margin:0}\n"
    ".paper pre{white-space:pre-wrap;font-size:13px;background:var(--card);margin:6px 0;"
    "border:1px solid var(--line);border-radius:6px;padding:8px 10px;user-select:all}\n"
    ".paper .table{padding:6px}.paper td{white-space:nowrap}.paper th{vertical-align:bottom}"
    ".paper th.number{white-space:normal}.paper "
    "td.prose{white-space:normal;min-width:7em;overflow-wrap:anywhere}"
    ".paper td.fail{font-weight:700}.paper tbody tr:last-child td{border:0}\n"
    ".sign{display:grid;grid-template-columns:2fr 1fr 2fr;gap:24px;margin-top:56px}"
    ".sign span{border-top:1px solid;padding-top:3px;font-size:13px}\n"
    "@media screen and (max-width:560px){.paper dl{display:block}.paper dd{margin-bottom:6px}"
    ".paper .wordy thead{display:none}.paper .wordy tr{display:block;padding:6px 0;"
    "border-bottom:1px solid var(--line)}.paper .wordy td{display:block;border:0;padding:0 8px}}\n"
    "@page{margin:12mm}\n"
    "@media print{:root{color-scheme:light;--ink:#000;--soft:#444;--line:#bbb;--page:#fff;"
    "--card:#fff;--pass:#17733b;--fail:#b22;--skipped:#8a5d00}"
    "body{font-size:9.5pt;line-height:1.3;padding:0;max-width:none}h1{font-size:14pt}"
    ".paper h2{font-size:12pt;margin-top:14px}.paper h3{font-size:10.5pt;margin-top:12px}"
    ".paper table,.paper pre{font-size:8pt}.paper th,.paper td{padding:1px "
    "4px}.sign{margin-top:30px}.paper p{margin:5px 0}"
    ".paper .table{overflow:visible;border:0;padding:0}.paper h2,.paper h3{break-after:avoid}"
    ".paper p,.paper tr,.paper .short,.paper pre,.paper section{break-inside:avoid}"
    ".paper p:has(+.table),.paper p:has(+pre){break-after:avoid}}\n";

/* Sets `text` to what the function's own format and arguments give. The caller frees it. */
#define FORMAT_INTO(text, format)                                                                  \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        (text) = one_line(format, arguments);                                                      \
        va_end(arguments);                                                                         \
    } while (0)

static char *one_line(const char *format, va_list arguments)
{
    char *text = NULL;
    text = allocated(vasprintf(&text, format, arguments) < 0 ? NULL : text);
    text_make_one_line(text);
    return text;
}

enum case_outcome outcome_of_verdict(const char *word)
{
    if (strcasecmp(word, "pass") == 0 || strcmp(word, "warning") == 0)
        return OUTCOME_PASS;
    return strcasecmp(word, "untested") == 0 ? OUTCOME_SKIPPED : OUTCOME_FAIL;
}

/* The text, escaped, between two pieces of the format's own markup. */
static void put(const struct document *d, const char *before, const char *text, const char *after)
{
    char *clean = printable_copy(text);
    fputs(before, d->out);
    if (d->format == FORMAT_HTML)
        put_markup(d->out, clean);
    else
        put_markdown(d->out, clean + strspn(clean, " "));
    fputs(after, d->out);
    free(clean);
}

/* The open table, without its empty columns. */
struct grid {
    int width, rows;
    bool shown[TABLE_COLUMNS_MAX];
};

static const char *cell_at(const struct document *d, const struct grid *grid, int row, int column)
{
    return d->cells.items[row * grid->width + column];
}

static void put_text_table(const struct document *d, const struct grid *grid)
{
    struct table table = {0};
    memcpy(table.columns, d->columns, (size_t)grid->width * sizeof *d->columns);
    for (int row = 0; row < grid->rows; row++) {
        table_add_row(&table);
        for (int i = 0; i < grid->width; i++) {
            const char *text = cell_at(d, grid, row, i);
            /* On a line of its own above, it would seem to end the row before. */
            if (i == grid->width - 1 && d->columns[i].fit == TABLE_LABEL && *text)
                table_add_remark(&table, "%s: %s", d->columns[i].title, text);
            else
                table_add_cell(&table, "%s", text);
        }
    }
    table_print(&table, NULL, d->out);
}

static void put_markdown_table(const struct document *d, const struct grid *grid)
{
    for (int row = -2; row < grid->rows; row++) { /* the titles and their rule come first */
        for (int i = 0; i < grid->width; i++) {
            if (!grid->shown[i])
                continue;
            if (row == -1)
                fputs(d->columns[i].fit == TABLE_NUMBER ? "|--:" : "|---", d->out);
            else if (row >= 0 && d->marked[row * grid->width + i])
                put(d, "| **", cell_at(d, grid, row, i), "** ");
            else
                put(d, "| ", row < 0 ? d->columns[i].title : cell_at(d, grid, row, i), " ");
        }
        fputs("|\n", d->out);
    }
}

static void put_html_cell(const struct document *d, const struct table_column *column,
                          const char *text, bool marked)
{
    const char *class = column->fit == TABLE_NUMBER ? "number" : "";
    if (column->fit == TABLE_LABEL)
        class = "prose";
    else if (strcmp(column->title, "verdict") == 0 && strcmp(text, "warning") != 0)
        class = outcome_names[outcome_of_verdict(text)];
    fprintf(d->out, *class || marked ? "<td class=\"%s%s\">" : "<td>", class,
            marked ? " fail" : "");
    put(d, "", text, "</td>");
}

static void put_html_table(const struct document *d, const struct grid *grid)
{
    int prose = 0;
    for (int i = 0; i < grid->width; i++)
        prose += grid->shown[i] && d->columns[i].fit == TABLE_LABEL;
    fprintf(d->out, "<div class=\"table%s%s\"><table>\n<thead><tr>",
            grid->rows <= SHORT_ROWS && prose < WORDY_COLUMNS ? " short" : "",
            prose >= WORDY_COLUMNS ? " wordy" : "");
    for (int i = 0; i < grid->width; i++)
        if (grid->shown[i])
            put(d, d->columns[i].fit == TABLE_NUMBER ? "<th class=\"number\">" : "<th>",
                d->columns[i].title, "</th>");
    fputs("</tr></thead>\n<tbody>\n", d->out);
    for (int row = 0; row < grid->rows; row++) {
        fputs("<tr>", d->out);
        for (int i = 0; i < grid->width; i++)
            if (grid->shown[i])
                put_html_cell(d, &d->columns[i], cell_at(d, grid, row, i),
                              d->marked[row * grid->width + i]);
        fputs("</tr>\n", d->out);
    }
    fputs("</tbody></table></div>\n", d->out);
}

static void put_table(const struct document *d)
{
    struct grid grid = {.width = 1};
    while (d->columns[grid.width].title)
        grid.width++;
    grid.rows = d->cells.count / grid.width;
    for (int i = 0; i < d->cells.count; i++)
        grid.shown[i % grid.width] |= d->cells.items[i][0] != '\0';
    if (grid.rows == 0)
        return;
    if (d->format == FORMAT_HTML)
        put_html_table(d, &grid);
    else if (d->format == FORMAT_MARKDOWN)
        put_markdown_table(d, &grid);
    else
        put_text_table(d, &grid);
}

void document_end_block(struct document *d)
{
    if (d->block == BLOCK_TABLE)
        put_table(d);
    else if (d->block != BLOCK_NONE && d->format == FORMAT_HTML)
        fputs(d->block == BLOCK_FACTS ? "</dl>\n" : "</ul>\n", d->out);
    words_free(&d->cells);
    d->cells = (struct words){0};
    free(d->marked);
    d->marked = NULL;
    d->block = BLOCK_NONE;
}

/* BLOCK_NONE starts a paragraph. */
static void start_block(struct document *d, enum document_block block)
{
    document_end_block(d);
    d->block = block;
    if (d->format != FORMAT_HTML)
        fputc('\n', d->out);
    else if (block == BLOCK_FACTS || block == BLOCK_ITEMS)
        fputs(block == BLOCK_FACTS ? "<dl>\n" : "<ul>\n", d->out);
}

static void end_section(struct document *d)
{
    document_end_block(d);
    if (d->in_section)
        fputs("</section>\n", d->out);
    d->in_section = false;
}

struct document document_open(enum format format, FILE *out)
{
    if (format == FORMAT_HTML)
        fprintf(out, "<style>\n%s</style>\n<div class=\"paper\">\n", style);
    return (struct document){.out = out, .format = format};
}

void document_close(struct document *d)
{
    end_section(d);
    if (d->format == FORMAT_HTML)
        fputs("</div>\n", d->out);
}

void document_title(struct document *d, const char *title, enum case_outcome outcome,
                    const char *headline)
{
    if (d->format == FORMAT_HTML) {
        fprintf(d->out, "<header class=\"%s\">", outcome_names[outcome]);
        put(d, "<small>", title, "</small>");
        put(d, "<h1>", headline, "</h1></header>\n");
    } else if (d->format == FORMAT_MARKDOWN) {
        put(d, "## ", title, "\n\n");
        put(d, "**", headline, "**\n");
    } else {
        print_wrapped(d->out, "", "%s\n%s", title, headline);
    }
}

void document_heading(struct document *d, const char *format, ...)
{
    char *text = NULL;
    FORMAT_INTO(text, format);
    end_section(d);
    if (d->format == FORMAT_HTML)
        put(d, "<h2>", text, "</h2>\n");
    else if (d->format == FORMAT_MARKDOWN)
        put(d, "\n### ", text, "\n");
    else
        print_wrapped(d->out, "", "\n== %s ==", text);
    free(text);
}

void document_section(struct document *d, enum case_outcome outcome, const char *format, ...)
{
    char *text = NULL;
    FORMAT_INTO(text, format);
    end_section(d);
    if (d->format == FORMAT_HTML) {
        fprintf(d->out, "<section><h3 class=\"%s\">",
                outcome == OUTCOME_PASS ? "" : outcome_names[outcome]);
        put(d, "", text, "</h3>\n");
        d->in_section = true;
    } else if (d->format == FORMAT_MARKDOWN) {
        put(d, "\n#### ", text, "\n");
    } else {
        fputc('\n', d->out);
        print_wrapped(d->out, "-- ", "%s", text);
    }
    free(text);
}

void document_text(struct document *d, const char *format, ...)
{
    char *text = NULL;
    FORMAT_INTO(text, format);
    start_block(d, BLOCK_NONE);
    if (d->format == FORMAT_HTML)
        put(d, "<p>", text, "</p>\n");
    else if (d->format == FORMAT_MARKDOWN)
        put(d, "", text, "\n");
    else
        print_wrapped(d->out, "", "%s", text);
    free(text);
}

void document_item(struct document *d, const char *format, ...)
{
    char *text = NULL;
    FORMAT_INTO(text, format);
    if (d->block != BLOCK_ITEMS)
        start_block(d, BLOCK_ITEMS);
    if (d->format == FORMAT_HTML)
        put(d, "<li>", text, "</li>\n");
    else if (d->format == FORMAT_MARKDOWN)
        put(d, "- ", text, "\n");
    else
        print_wrapped(d->out, "- ", "%s", text);
    free(text);
}

static void put_fact(struct document *d, const char *name, const char *text)
{
    char lead[2 * FACT_NAME_WIDTH];
    if (d->block != BLOCK_FACTS)
        start_block(d, BLOCK_FACTS);
    if (d->format == FORMAT_HTML) {
        put(d, "<dt>", name, "</dt>");
        put(d, "<dd>", text, "</dd>\n");
    } else if (d->format == FORMAT_MARKDOWN) {
        put(d, "- **", name, ":** ");
        put(d, "", text, "\n");
    } else {
        TEXT_SET(lead, "%-*s ", FACT_NAME_WIDTH - 1, name);
        print_wrapped(d->out, lead, "%s", text);
    }
}

void document_fact(struct document *d, const char *name, const char *format, ...)
{
    char *text = NULL;
    FORMAT_INTO(text, format);
    if (*text)
        put_fact(d, name, text);
    free(text);
}

void document_command(struct document *d, const char *command)
{
    char *line = duplicate(command);
    text_make_one_line(line);
    start_block(d, BLOCK_NONE);
    if (d->format == FORMAT_HTML)
        put(d, "<pre>", line, "</pre>\n");
    else /* in Markdown an indented line is code, and nothing in it can end that */
        fprintf(d->out, "    %s\n", line);
    free(line);
}

static void put_verbatim_html(FILE *out, char *text)
{
    fputs("<pre>\n", out); /* a browser drops the first line feed */
    while (text) {
        put_markup(out, strsep(&text, "\t"));
        fputs(text ? "\t" : "</pre>\n", out);
    }
}

void document_verbatim(struct document *d, const char *name, const char *text)
{
    char *clean = duplicate(text);
    sample_make_printable(clean);
    if (d->format == FORMAT_TEXT) {
        start_block(d, BLOCK_NONE);
        fprintf(d->out, "----- %s -----\n%s\n----- end -----\n", name, clean);
    } else if (d->format == FORMAT_HTML) {
        document_text(d, "%s:", name);
        put_verbatim_html(d->out, clean);
    } else {
        document_text(d, "%s:", name);
        fputc('\n', d->out);
        for (char *rest = clean; rest;) /* indented, as a command is */
            fprintf(d->out, "    %s\n", strsep(&rest, "\n"));
    }
    free(clean);
}

void document_signature(struct document *d)
{
    document_end_block(d);
    if (d->format == FORMAT_HTML)
        fputs(
            "<div class=\"sign\"><span>Name</span><span>Date</span><span>Signature</span></div>\n",
            d->out);
}

void document_table(struct document *d, const struct table_column *columns)
{
    start_block(d, BLOCK_TABLE);
    d->columns = columns;
}

void document_cell(struct document *d, const char *format, ...)
{
    char *text = NULL;
    FORMAT_INTO(text, format);
    d->marked = grow_array(d->marked, d->cells.count, sizeof *d->marked);
    d->marked[d->cells.count] = false;
    words_add(&d->cells, text);
    free(text);
}

void document_figure(struct document *d, double value)
{
    document_cell(d, "%s", isnan(value) ? "" : describe_figure(value, "").text);
}

void document_mark(struct document *d, bool bad)
{
    d->marked[d->cells.count - 1] = bad && d->cells.items[d->cells.count - 1][0];
}
