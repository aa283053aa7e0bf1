/* A run's table in a log: its headings, rows and footer, in every layout since 2019. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/import/dates.h"
#include "pure/import/nccl_log.h"

bool nccl_read_headings(struct log *log)
{
    const char *line = log->lines.line, *at = strstr(line, "in-place");
    if (at && !strstr(line, "out-of-place") && !at[8 + strspn(at + 8, " ")]) {
        struct reading *reading = log_find(log, at, STAGE_DEVICES);
        if (reading)
            reading->layout.only_in_place = true;
        return reading;
    }
    at = strstr(line, "size ");
    if (!at || !strstr(at, " count ") || !strstr(at, " busbw"))
        return false;
    struct reading *reading = log_advance(log, at, STAGE_TABLE, STAGE_TABLE);
    if (reading->has_headings || (!reading->run->rank_count && !reading->headless))
        reading_note_misplaced(reading);
    reading->has_headings = true;
    if (!layout_read(at, &reading->layout) && log->lines.whole)
        note_unused(log->jobs.import, log->jobs.source, "these headings are not nccl-tests' own");
    return true;
}

/* Takes the figures that stand between `at` and `limit`. */
static void read_halves(struct reading *reading, const char *at, const char *limit)
{
    const struct table_layout *layout = &reading->layout;
    while (reading->row.line) {
        struct nccl_half half;
        const struct piece piece = row_find_half(at, limit, layout, &half);
        if (!piece.start)
            return;
        at = piece.end;
        const bool in_place = layout->halves == 1 ? layout->only_in_place : reading->halves_read;
        reading->row.halves[in_place] = half;
        if (++reading->halves_read < layout->halves)
            continue;
        nccl_run_add_row(reading->run, &reading->row);
        reading->row.line = 0;
        reading_note_date(reading, date_within(at, 8)); /* the column "timestamp" */
    }
}

/* Figures at the start of a line finish a row that other output broke. */
static bool read_rest_of_row(struct log *log, const char *limit)
{
    struct nccl_half half;
    const struct piece piece = row_find_half(log->lines.line, limit, &USUAL_LAYOUT, &half);
    struct reading *reading = piece.start ? log_find(log, piece.start, STAGE_TABLE) : NULL;
    if (!reading || reading->stage != STAGE_TABLE)
        return false;
    if (reading->row.line)
        read_halves(reading, piece.start, limit);
    else
        note_unused(log->jobs.import, log->jobs.source,
                    "these figures have no size, count and known type before them");
    return true;
}

bool nccl_read_rows(struct log *log)
{
    struct nccl_row row, next_row;
    struct piece piece = row_find_start(log->lines.line, &row);
    const bool found = read_rest_of_row(log, piece.start) || piece.start;
    for (; piece.start; row = next_row) {
        const struct piece next = row_find_start(piece.end, &next_row);
        struct reading *reading = log_find(log, piece.start, STAGE_TABLE);
        if (!reading) {
            note_unused(log->jobs.import, log->jobs.source, "this row stands outside any run");
            return true;
        }
        if (!reading->has_headings)
            reading_note_misplaced(reading);
        reading->stage = STAGE_TABLE;
        reading_give_up_row(&log->jobs, reading);
        reading->row = row;
        reading->row.line = log->lines.number;
        reading->halves_read = 0;
        read_halves(reading, piece.end, next.start);
        piece = next;
    }
    return found;
}

/* nccl-tests' own average covers exactly the rows that the run printed. */
static bool rows_average_to(const struct nccl_run *run, double average)
{
    double sum = 0, error = 0;
    int count = 0;
    for (int i = 0; i < 2 * run->row_count; i++) {
        const struct nccl_half *half = &run->rows[i / 2].halves[i % 2];
        sum += half->busbw.value;
        error += half->busbw.error;
        count += half->present;
    }
    return fabs(sum - average * count) <= error + 1e-5 * sum;
}

static bool repeats_a_size(const struct nccl_run *run)
{
    for (int i = 1; i < run->row_count; i++) {
        const struct nccl_row *a = &run->rows[i - 1], *b = &run->rows[i];
        if (b->size && b->size <= a->size && a->type == b->type && a->op == b->op &&
            a->root == b->root)
            return true;
    }
    return false;
}

static double average_in(const char *footer)
{
    const char *colon = strchr(footer, ':');
    return colon ? strtod(colon + 1, NULL) : NAN;
}

/* The rows are not those that the run's average was made of. */
static void doubt_rows(struct log *log, struct reading *reading)
{
    reading->first->mixed |= reading->first != reading && repeats_a_size(reading->run);
    if (reading->has_hole) {
        reading->run->dropped = true;
        note_unused(log->jobs.import, reading->run->source,
                    "part of this run is lost to NUL bytes, and what follows may be another's");
    }
}

bool nccl_read_footer(struct log *log)
{
    const char *line = log->lines.line, *bounds = strstr(line, "Out of bounds values");
    const char *at = bounds ? bounds : strstr(line, "Avg bus bandwidth");
    if (!at || (bounds && !strstr(at, " OK") && !strstr(at, " FAILED")))
        return false;
    struct reading *reading = log_find(log, at, bounds ? STAGE_TABLE : STAGE_CHECKED);
    if (!reading) { /* it may end a run that another one cut into */
        const struct line_tag tag = line_tag_of(line, at);
        reading = jobs_last_tagged(&log->jobs, &tag);
        if (bounds && reading && reading->first->unended > 0) {
            reading->first->mixed = true;
            reading->first->unended--;
        }
        return true;
    }
    const bool is_own = reading->run->row_count && rows_average_to(reading->run, average_in(at));
    if (!bounds && reading->stage < STAGE_CHECKED && (!is_own || !log->lines.whole))
        return true;
    if (!reading->run->row_count || reading->headless)
        reading_note_misplaced(reading);
    reading->first->unended -= reading->stage < STAGE_CHECKED;
    reading->stage = bounds ? STAGE_CHECKED : STAGE_OVER;
    reading->run->finished = true;
    if (bounds)
        reading->run->out_of_bounds = strstr(at, " FAILED");
    else if (!is_own && log->lines.whole)
        doubt_rows(log, reading);
    return true;
}
