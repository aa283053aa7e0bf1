#include "pure/render/table.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "pure/report/describe.h"
#include "shared/base/log.h"
#include "shared/base/status.h"
#include "shared/base/text.h"

enum { CELL_MAX = 512, SHORTEST_CUT = 6 };

struct table_row {
    char *cells[TABLE_COLUMNS_MAX]; /* NULL is empty */
    int filled;
    char *remark;
};

struct layout {
    int columns, indent, gap;
    int widths[TABLE_COLUMNS_MAX]; /* 0 leaves the column out */
};

void table_add_row(struct table *table)
{
    table->rows = grow_array(table->rows, table->count, sizeof *table->rows);
    table->rows[table->count++] = (struct table_row){0};
}

void table_skip_cell(struct table *table)
{
    table->rows[table->count - 1].filled++;
}

void table_add_cell(struct table *table, const char *format, ...)
{
    struct table_row *row = &table->rows[table->count - 1];
    char text[CELL_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    for (char *line_end = text; (line_end = strchr(line_end, '\n'));)
        *line_end = ' ';
    row->cells[row->filled++] = *text ? duplicate(text) : NULL;
}

void table_add_figure(struct table *table, double value)
{
    table_add_cell(table, "%s", isnan(value) ? "-" : describe_figure(value, "").text);
}

void table_add_remark(struct table *table, const char *format, ...)
{
    char text[FAILURE_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    table->rows[table->count - 1].remark = duplicate(text);
}

static bool starts_character(char byte)
{
    return ((unsigned char)byte & 0xc0) != 0x80;
}

static int characters_in(const char *text)
{
    int count = 0;
    for (; text && *text; text++)
        count += starts_character(*text);
    return count;
}

/* The widest of the column's cells that are at most `most` wide, or its title if that is wider. */
static int width_of(const struct table *table, int column, int most)
{
    int widest = 0;
    for (const struct table_row *row = table->rows; row < table->rows + table->count; row++) {
        const int width = characters_in(row->cells[column]);
        if (width > widest && width <= most)
            widest = width;
    }
    const int title = characters_in(table->columns[column].title);
    if (widest == 0 || title > most)
        return 0;
    return title > widest ? title : widest;
}

/* How many characters too wide it is for the screen. */
static int excess(const struct layout *layout)
{
    int total = layout->indent - layout->gap;
    for (int i = 0; i < layout->columns; i++)
        total += layout->widths[i] ? layout->widths[i] + layout->gap : 0;
    return total - SCREEN_COLUMNS;
}

static int widest_to_cut(const struct table *table, const struct layout *layout)
{
    int widest = -1;
    for (int i = 0; i < layout->columns; i++)
        if (table->columns[i].fit == TABLE_CUT && layout->widths[i] > SHORTEST_CUT &&
            (widest < 0 || layout->widths[i] > layout->widths[widest]))
            widest = i;
    return widest;
}

/* Makes room in the order that loses least: labels move up, gaps narrow, and text is cut. */
static struct layout lay_out(const struct table *table)
{
    struct layout layout = {.indent = 1, .gap = 2};
    for (; layout.columns < TABLE_COLUMNS_MAX && table->columns[layout.columns].title;
         layout.columns++)
        layout.widths[layout.columns] = width_of(table, layout.columns, CELL_MAX);
    for (int i = 0; i < layout.columns; i++) {
        if (table->columns[i].fit != TABLE_LABEL || excess(&layout) <= 0)
            continue;
        layout.widths[i] = width_of(table, i, layout.widths[i] - excess(&layout));
        if (layout.widths[i] == 0) /* every label is above its rows, so set them off from it */
            layout.indent = 2;
    }
    if (excess(&layout) > 0)
        layout.gap = 1;
    while (excess(&layout) > 0 && widest_to_cut(table, &layout) >= 0)
        layout.widths[widest_to_cut(table, &layout)]--;
    return layout;
}

/* The text is wider than `width`. */
static void put_cut(const char *text, int width, FILE *out)
{
    for (int characters = 0;; text++) {
        characters += starts_character(*text);
        if (characters == width)
            break;
        fputc(*text, out);
    }
    fputc('~', out);
}

static void print_line(const struct table *table, const struct layout *layout,
                       const char *const *cells, FILE *out)
{
    int blanks = layout->indent; /* printed only before a cell, so that no line ends in blanks */
    for (int i = 0; i < layout->columns; i++) {
        const enum table_fit fit = table->columns[i].fit;
        const int width = layout->widths[i], spare = width - characters_in(cells[i]);
        if (width == 0)
            continue;
        if (!cells[i] || (spare < 0 && fit == TABLE_LABEL)) {
            blanks += width + layout->gap;
            continue;
        }
        fprintf(out, "%*s", blanks + (fit == TABLE_NUMBER ? spare : 0), "");
        if (spare < 0)
            put_cut(cells[i], width, out);
        else
            fputs(cells[i], out);
        blanks = layout->gap + (fit != TABLE_NUMBER && spare > 0 ? spare : 0);
    }
    fputc('\n', out);
}

static void print_row(const struct table *table, const struct layout *layout,
                      const struct table_row *row, FILE *out)
{
    for (int i = 0; i < layout->columns; i++)
        if (table->columns[i].fit == TABLE_LABEL &&
            characters_in(row->cells[i]) > layout->widths[i])
            print_wrapped(out, " ", "%s", row->cells[i]);
    print_line(table, layout, (const char *const *)row->cells, out);
    if (row->remark)
        print_wrapped(out, "   ", "%s", row->remark);
}

void table_print(struct table *table, const char *heading, FILE *out)
{
    if (table->count == 0)
        return;
    const struct layout layout = lay_out(table);
    const char *titles[TABLE_COLUMNS_MAX] = {0};
    for (int i = 0; i < layout.columns; i++)
        titles[i] = table->columns[i].title;
    if (heading)
        print_wrapped(out, "", "\n%s", heading);
    print_line(table, &layout, titles, out);
    for (struct table_row *row = table->rows; row < table->rows + table->count; row++) {
        print_row(table, &layout, row, out);
        for (int i = 0; i < layout.columns; i++)
            free(row->cells[i]);
        free(row->remark);
    }
    free(table->rows);
    table->rows = NULL;
    table->count = 0;
}
