/* The heat map of ranks: a row for each result, and a column for each rank. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/chart.h"
#include "pure/render/heat.h"
#include "pure/report/describe.h"
#include "shared/base/text.h"

/* With more ranks than columns, a cell stands for several and shows the slowest. */
enum { COLUMNS_MAX = 128, ROWS_MAX = 200 };
/* In the SVG's pixels. */
enum { WIDTH = 1130, LEFT = 360, CELLS_WIDTH = 760, TOP = 35, ROW_HEIGHT = 19 };
#define CHARACTER_WIDTH 6.5

struct grid {
    const struct view *view;
    int columns;
    double column_width;
};

/* Ranks that were packed on one GPU have the job's rank numbers but not their GPUs, so they get no
 * row. Groups have maps of their own. */
static bool has_row(const struct view *view, const struct row *row)
{
    for (int i = 0; i < row->entry_count; i++) {
        const struct view_entry *entry = &row->entries[i];
        const struct view_rank *rank = mapped_rank(view, entry->rank);
        if (!rank || isnan(entry->value) || strcmp(entry->uuid, rank->uuid) != 0)
            return false;
    }
    return row->status == ROW_OK && row->entry_count > 1 && row->group_count == 0;
}

static double median_of_ranks(const struct row *row)
{
    double *values = allocate((size_t)row->entry_count, sizeof *values);
    for (int i = 0; i < row->entry_count; i++)
        values[i] = row->entries[i].value;
    const double middle = upper_median(values, row->entry_count);
    free(values);
    return middle;
}

static void draw_row(FILE *out, const struct grid *grid, const struct row *row, double y)
{
    const struct view_entry *slowest[COLUMNS_MAX] = {0};
    for (int i = 0; i < row->entry_count; i++) {
        const struct view_entry *entry = &row->entries[i];
        const int64_t column = (int64_t)entry->rank * grid->columns / grid->view->rank_count;
        if (!slowest[column] || entry->value < slowest[column]->value)
            slowest[column] = entry;
    }
    char text[768];
    TEXT_SET(text, "%.54s", describe_result(row).text);
    put_svg_text(out, LEFT - 8, y + 13, "end", text);
    const double middle = median_of_ranks(row);
    for (int i = 0; i < grid->columns; i++) {
        const struct view_entry *entry = slowest[i];
        if (!entry)
            continue;
        TEXT_SET(text, "rank %d on %s%s%s: %s, %.0f%% of the median", entry->rank, entry->host,
                 *entry->uuid ? ", " : "", entry->uuid,
                 describe_figure(entry->value, row->unit).text, 100 * entry->value / middle);
        const struct box box = {.x = LEFT + i * grid->column_width,
                                .y = y,
                                .width = grid->column_width,
                                .height = ROW_HEIGHT};
        draw_cell(out, box, entry->value / middle, text);
    }
}

/* Host names above, and rank numbers below them, wherever there is room. */
static void draw_headings(FILE *out, const struct grid *grid)
{
    double hosts_end = 0, numbers_end = 0;
    const char *previous = NULL;
    for (int i = 0; i < grid->columns; i++) {
        const int first_rank =
            (int)(((int64_t)i * grid->view->rank_count + grid->columns - 1) / grid->columns);
        const struct view_rank *rank = mapped_rank(grid->view, first_rank);
        const char *host = rank ? rank->host : "";
        const double x = LEFT + i * grid->column_width;
        char name[256], text[24];
        TEXT_SET(name, "%.*s", (int)strcspn(host, "."), host);
        TEXT_SET(text, "%s", text_tail(name, 12));
        const bool fits = x >= hosts_end && x + CHARACTER_WIDTH * (double)strlen(text) < WIDTH + 10;
        if (fits && (!previous || strcmp(host, previous) != 0)) {
            put_svg_text(out, x, 14, "start", text);
            hosts_end = x + CHARACTER_WIDTH * (double)(strlen(text) + 1);
        }
        previous = host;
        TEXT_SET(text, "%d", first_rank);
        if (x >= numbers_end && (grid->columns <= 32 || i % 4 == 0)) {
            put_svg_text(out, x + grid->column_width / 2, 29, "middle", text);
            numbers_end = x + CHARACTER_WIDTH * (double)(strlen(text) + 1);
        }
    }
}

void draw_rank_heat(const struct view *view, FILE *out)
{
    const struct row *rows[ROWS_MAX];
    int count = 0, left_out = 0;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        if (!has_row(view, row))
            continue;
        if (count < ROWS_MAX)
            rows[count++] = row;
        else
            left_out++;
    }
    if (count == 0)
        return;
    struct grid grid = {.view = view, .columns = (int)fmin(view->rank_count, COLUMNS_MAX)};
    grid.column_width = fmin(120, (double)CELLS_WIDTH / grid.columns);
    char subtitle[128] = "";
    if (view->rank_count > grid.columns)
        TEXT_ADD(subtitle, "A cell shows the slowest of its ranks. ");
    if (left_out)
        TEXT_ADD(subtitle, "%d more rows are left out.", left_out);
    section_start(out, (struct section){.title = "Is any rank slower than the others?",
                                        .explanation =
                                            "Each rank's own rate against the median of its row. "
                                            "Red is slower, blue is faster, and grey is within 5%. "
                                            "Point at a cell for its host and GPU."});
    figure_start(out, "By rank", subtitle, WIDTH, TOP + 1 + ROW_HEIGHT * count);
    draw_headings(out, &grid);
    for (int i = 0; i < count; i++)
        draw_row(out, &grid, rows[i], TOP + ROW_HEIGHT * i);
    fputs("</svg></figure>\n", out);
    section_end(out, 1);
}
