/* Reading a log line by line, and the lines with which a run begins. */
#include "pure/import/nccl_log.h"

#include <stdlib.h>
#include <string.h>

#include "pure/import/dates.h"
#include "pure/import/nccl.h"
#include "pure/import/nccl_debug.h"
#include "pure/import/nccl_kinds.h"
#include "shared/base/text.h"

void reading_note_date(struct reading *reading, time_t date)
{
    if (date > reading->run->date)
        reading->run->date = date;
}

struct reading *log_find(struct log *log, const char *at, enum stage stage)
{
    const struct line_tag tag = line_tag_of(log->lines.line, at);
    struct reading *reading = jobs_find(&log->jobs, &tag, stage);
    if (reading)
        reading_note_date(reading, date_within(log->lines.line, (size_t)(at - log->lines.line)));
    return reading;
}

static struct reading *begin(struct log *log, const char *at, enum stage stage)
{
    const struct line_tag tag = line_tag_of(log->lines.line, at);
    struct reading *reading = jobs_begin(&log->jobs, &tag, stage);
    const time_t own = date_within(log->lines.line, (size_t)(at - log->lines.line));
    reading->run->hinted = log->hinted;
    reading_note_date(reading, own ? own : log->date);
    return reading;
}

void reading_note_misplaced(struct reading *reading)
{
    reading->first->mixed |= reading->first->unended > 1;
}

struct reading *log_advance(struct log *log, const char *at, enum stage before, enum stage stage)
{
    struct reading *reading = log_find(log, at, before);
    if (!reading)
        return begin(log, at, stage);
    if (reading->stage + 1 < stage)
        reading_note_misplaced(reading);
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
        struct nccl_run *run = log_advance(log, at, STAGE_VERSION, STAGE_NAME)->run;
        if (log->lines.whole)
            copy_word_after(at, name, run->program, sizeof run->program);
    } else if ((at = strstr(line, "nThread")) && strstr(at, " nGpus") && strstr(at, " minBytes")) {
        struct nccl_run *run = log_advance(log, at, STAGE_NAME, STAGE_SETTINGS)->run;
        run->unvalidated = number_after(at, "validation", 1) == 0;
        run->graph = number_after(at, "graph", 0) > 0;
        run->aggregated = number_after(at, "agg iters", 1);
    } else if ((at = strstr(line, "Blocking Enabled: "))) {
        struct reading *reading = log_find(log, at, STAGE_SETTINGS);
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
    struct reading *reading = log_find(log, at, STAGE_DEVICES);
    if (!reading && !whole)
        return false;
    if (!reading && number > 0)
        reading = log_find(log, at, STAGE_TABLE);
    if (!reading)
        reading = begin(log, at, STAGE_DEVICES);
    struct nccl_run *run = reading->run;
    if (number != run->rank_count || reading->stage < STAGE_SETTINGS ||
        reading->stage > STAGE_DEVICES)
        reading_note_misplaced(reading);
    reading->stage = STAGE_DEVICES;
    reading->first->mixed |= whole && number < run->rank_count;
    run->ranks_missing |= !whole || number != run->rank_count;
    if (whole) {
        nccl_run_add_rank(run, host, rank);
        jobs_note_host(&log->jobs, reading, host);
    }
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
    if (read_head(log) || read_rank(log) || nccl_read_headings(log) || nccl_read_footer(log))
        return;
    const bool in_table = nccl_read_rows(log);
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
