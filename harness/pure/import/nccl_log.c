/* The lines that nccl-tests' first rank prints, in every layout since 2019. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/import/dates.h"
#include "pure/import/nccl.h"
#include "pure/import/nccl_debug.h"
#include "pure/import/nccl_kinds.h"
#include "shared/base/text.h"

struct log {
    struct jobs jobs;
    struct log_lines lines;
    const struct collective_kind *hinted; /* by the last command line */
    time_t date;                          /* of the last line that began with one */
};

static void note_date(struct reading *reading, time_t date)
{
    if (date > reading->run->date)
        reading->run->date = date;
}

/* The run of a line whose own text starts at `at`. */
static struct reading *find(struct log *log, const char *at, enum stage stage)
{
    const struct line_tag tag = line_tag_of(log->lines.line, at);
    struct reading *reading = jobs_find(&log->jobs, &tag, stage);
    if (reading)
        note_date(reading, date_within(log->lines.line, (size_t)(at - log->lines.line)));
    return reading;
}

static struct reading *begin(struct log *log, const char *at, enum stage stage)
{
    const struct line_tag tag = line_tag_of(log->lines.line, at);
    struct reading *reading = jobs_begin(&log->jobs, &tag, stage);
    const time_t own = date_within(log->lines.line, (size_t)(at - log->lines.line));
    reading->run->hinted = log->hinted;
    note_date(reading, own ? own : log->date);
    return reading;
}

/* The run that goes on with this line, or else a new one. */
static struct reading *advance(struct log *log, const char *at, enum stage before, enum stage stage)
{
    struct reading *reading = find(log, at, before);
    if (!reading)
        return begin(log, at, stage);
    reading->stage = stage;
    return reading;
}

static void copy_word_after(const char *at, const char *words, char *out, size_t size)
{
    at += strlen(words);
    text_format(out, size, "%.*s", (int)strcspn(at, " "), at);
}

static bool read_head(struct log *log)
{
    static const char version[] = "ccl-tests version ", name[] = "Collective test starting: ";
    const char *line = log->lines.line, *at = NULL;
    if ((at = strstr(line, version)) && at > line && strstr(at, "-library=")) {
        struct nccl_run *run = begin(log, at - 1, STAGE_VERSION)->run;
        copy_word_after(at, version, run->tests_version, sizeof run->tests_version);
        nccl_run_set_version(run, log->lines.whole ? number_after(at, "-library=", 0) : 0);
    } else if ((at = strstr(line, name))) {
        struct nccl_run *run = advance(log, at, STAGE_VERSION, STAGE_NAME)->run;
        if (log->lines.whole)
            copy_word_after(at, name, run->program, sizeof run->program);
    } else if ((at = strstr(line, "nThread")) && strstr(at, " nGpus") && strstr(at, " minBytes")) {
        struct nccl_run *run = advance(log, at, STAGE_NAME, STAGE_SETTINGS)->run;
        run->unvalidated = number_after(at, "validation", 1) == 0;
        run->graph = number_after(at, "graph", 0) > 0;
        run->aggregated = number_after(at, "agg iters", 1);
    } else if ((at = strstr(line, "Blocking Enabled: "))) {
        struct reading *reading = find(log, at, STAGE_SETTINGS);
        if (reading)
            reading->run->blocking = true;
    } else {
        return false;
    }
    return true;
}

/* "Rank  4 Group  0 Pid 357446 on node07 device  0 [0000:9d:00] NVIDIA H100 80GB HBM3" */
static bool parse_rank(const char *at, char host[HOST_BYTES], struct nccl_rank *rank,
                       char model[HOST_BYTES])
{
    const char *on = strstr(at, " on "), *device = on ? strstr(on, " device ") : NULL;
    const char *open = device ? strchr(device, '[') : NULL;
    const char *close = open ? strchr(open, ']') : NULL;
    if (!close)
        return false;
    on += strlen(" on");
    on += strspn(on, " ");
    text_format(host, HOST_BYTES, "%.*s", (int)strcspn(on, " "), on);
    close += 1 + strspn(close + 1, " ");
    text_format(model, HOST_BYTES, "%.*s", (int)strcspn(close, "\\\""), close);
    *rank = (struct nccl_rank){.group = number_after(at, " Group", 0),
                               .pid = number_after(at, " Pid", 0),
                               .device = number_after(device, " device", -1),
                               .model = text_trim(model)};
    TEXT_SET(rank->bus, "%.*s", (int)strcspn(open + 1, "]"), open + 1);
    return on < device && on + strlen(host) + strspn(on + strlen(host), " ") == device + 1 &&
           rank->device >= 0;
}

static bool read_rank(struct log *log)
{
    char host[HOST_BYTES], model[HOST_BYTES];
    struct nccl_rank rank;
    const char *at = strstr(log->lines.line, "Rank ");
    const int number = at ? number_after(at, "Rank", -1) : -1;
    if (number < 0 || (log->lines.whole && !strstr(at, " Pid ")))
        return false;
    const bool whole = log->lines.whole && parse_rank(at, host, &rank, model);
    struct reading *reading = find(log, at, STAGE_DEVICES);
    if (!reading && !whole)
        return false;
    if (!reading)
        reading = begin(log, at, STAGE_DEVICES);
    struct nccl_run *run = reading->run;
    reading->stage = STAGE_DEVICES;
    reading->first->mixed |= whole && number < run->rank_count;
    run->ranks_missing |= !whole || number != run->rank_count;
    if (whole) {
        nccl_run_add_rank(run, host, rank);
        jobs_note_host(&log->jobs, reading, host);
    }
    return true;
}

static bool read_headings(struct log *log)
{
    const char *line = log->lines.line, *at = strstr(line, "in-place");
    if (at && !strstr(line, "out-of-place") && !at[8 + strspn(at + 8, " ")]) {
        struct reading *reading = find(log, at, STAGE_DEVICES);
        if (reading)
            reading->layout.only_in_place = true;
        return reading;
    }
    at = strstr(line, "size ");
    if (!at || !strstr(at, " count ") || !strstr(at, " busbw"))
        return false;
    struct reading *reading = advance(log, at, STAGE_TABLE, STAGE_TABLE);
    reading->first->mixed |= reading->has_headings && reading->first->unended > 1;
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
        note_date(reading, date_within(at, 8)); /* the column "timestamp" */
    }
}

/* Figures at the start of a line finish a row that other output broke. */
static bool read_rest_of_row(struct log *log, const char *limit)
{
    struct nccl_half half;
    const struct piece piece = row_find_half(log->lines.line, limit, &USUAL_LAYOUT, &half);
    struct reading *reading = piece.start ? find(log, piece.start, STAGE_TABLE) : NULL;
    if (!reading || reading->stage != STAGE_TABLE)
        return false;
    if (reading->row.line)
        read_halves(reading, piece.start, limit);
    else
        note_unused(log->jobs.import, log->jobs.source,
                    "these figures have no size, count and known type before them");
    return true;
}

static bool read_rows(struct log *log)
{
    struct nccl_row row, next_row;
    struct piece piece = row_find_start(log->lines.line, &row);
    const bool found = read_rest_of_row(log, piece.start) || piece.start;
    for (const char *first = piece.start; piece.start; row = next_row) {
        const struct piece next = row_find_start(piece.end, &next_row);
        struct reading *reading = find(log, piece.start, STAGE_TABLE);
        struct nccl_half half;
        if (!reading && piece.start == first &&
            row_find_half(piece.end, next.start, &USUAL_LAYOUT, &half).start)
            reading = begin(log, piece.start, STAGE_TABLE);
        if (!reading)
            return found;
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

static void check_average(struct log *log, struct reading *reading, const char *at)
{
    const char *colon = strchr(at, ':');
    if (!colon || !log->lines.whole || rows_average_to(reading->run, strtod(colon + 1, NULL)))
        return;
    reading->first->mixed |= reading->first != reading && repeats_a_size(reading->run);
    if (reading->has_hole) {
        reading->run->dropped = true;
        note_unused(log->jobs.import, reading->run->source,
                    "part of this run is lost to NUL bytes, and what follows may be another's");
    }
}

static bool read_footer(struct log *log)
{
    const char *line = log->lines.line, *bounds = strstr(line, "Out of bounds values");
    const char *at = bounds ? bounds : strstr(line, "Avg bus bandwidth");
    if (!at || (bounds && !strstr(at, " OK") && !strstr(at, " FAILED")))
        return false;
    struct reading *reading = find(log, at, bounds ? STAGE_TABLE : STAGE_CHECKED);
    if (!reading) { /* it may end a run that another one cut into */
        const struct line_tag tag = line_tag_of(line, at);
        reading = jobs_last_tagged(&log->jobs, &tag);
        if (bounds && reading && reading->first->unended > 0) {
            reading->first->mixed = true;
            reading->first->unended--;
        }
        return true;
    }
    reading->first->unended -= reading->stage < STAGE_CHECKED;
    reading->stage = bounds ? STAGE_CHECKED : STAGE_OVER;
    reading->run->finished = true;
    if (bounds)
        reading->run->out_of_bounds = strstr(at, " FAILED");
    else
        check_average(log, reading, at);
    return true;
}

/* A shell or a job script may show the date, and the command of the next run. */
static void read_other(struct log *log)
{
    const char *line = log->lines.line;
    const time_t date = date_at(line + strspn(line, " [#"), NULL);
    if (date)
        log->date = date;
    bool several = false;
    const struct collective_kind *kind = collective_kind_in(line, "_perf", &several);
    if (kind && !strstr(line, "Collective test concluded"))
        log->hinted = several ? NULL : kind;
}

static void read_line(struct log *log)
{
    const char *line = log->lines.line;
    if (log->lines.too_long)
        note_unused(log->jobs.import, log->jobs.source, "the line is longer than the limit of %s",
                    format_bytes(IMPORT_LINE_LIMIT_BYTES).text);
    if (read_head(log) || read_rank(log) || read_headings(log) || read_footer(log))
        return;
    const bool in_table = read_rows(log);
    if (!nccl_read_debug(&log->jobs, line) && !nccl_read_trouble(&log->jobs, line, log->hinted) &&
        !in_table)
        read_other(log);
}

static void read_hole(struct log *log)
{
    struct jobs *jobs = &log->jobs;
    if (!jobs->latest || jobs->latest->stage >= STAGE_CHECKED || jobs->latest->has_hole)
        return;
    note_unused(jobs->import, jobs->source, "NUL bytes stand here in place of some of the log");
    jobs->latest->has_hole = true;
    reading_give_up_row(jobs, jobs->latest);
}

bool nccl_read_log(struct import *import, const char *path, const char *content, size_t length)
{
    struct log *log = allocate(1, sizeof *log);
    cJSON *earlier = import->unused;
    import->unused = cJSON_CreateArray(); /* a file that is no log gets one note, by the caller */
    log->jobs = (struct jobs){.import = import, .source.path = path};
    log->lines.next = content;
    log->lines.end = content + length;
    while (log_lines_next(&log->lines)) {
        log->jobs.source.line = log->lines.number;
        read_line(log);
        if (log->lines.before_hole)
            read_hole(log);
    }
    const bool has_runs = log->jobs.count > 0;
    jobs_finish(&log->jobs);
    free(log);
    while (has_runs && import->unused->child)
        cJSON_AddItemToArray(earlier, cJSON_DetachItemFromArray(import->unused, 0));
    cJSON_Delete(import->unused);
    import->unused = earlier;
    return has_runs;
}
