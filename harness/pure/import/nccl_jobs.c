#include "pure/import/nccl_jobs.h"

#include <stdlib.h>

#include "shared/base/text.h"

struct reading *jobs_last_tagged(const struct jobs *jobs, const struct line_tag *tag)
{
    const int position = lookup_find(&jobs->by_tag, tag->key);
    return position < 0 ? NULL : jobs->readings[position];
}

void reading_give_up_row(struct jobs *jobs, struct reading *reading)
{
    if (reading->row.line)
        note_unused(jobs->import, (struct source){jobs->source.path, reading->row.line},
                    "the row for %llu bytes is torn: some of its figures are missing",
                    (unsigned long long)reading->row.size);
    reading->row.line = 0;
}

struct reading *jobs_begin(struct jobs *jobs, const struct line_tag *tag, enum stage stage)
{
    struct reading *reading = allocate(1, sizeof *reading);
    *reading = (struct reading){.run = nccl_run_add(jobs->import, jobs->source),
                                .position = jobs->count,
                                .stage = stage,
                                .layout = USUAL_LAYOUT,
                                .headless = stage == STAGE_TABLE,
                                .left_at = STAGE_OVER,
                                .first = reading};
    jobs->readings = grow_array(jobs->readings, jobs->count, sizeof(struct reading *));
    jobs->readings[jobs->count++] = reading;
    if (!tag)
        return reading;
    struct reading *before = jobs_last_tagged(jobs, tag);
    if (before) {
        struct reading *first = before->first;
        if (before->stage < STAGE_CHECKED && (before->run->trouble.kind || before->headless))
            first->unended--;
        else if (before->stage < first->left_at)
            first->left_at = before->stage;
        before->stage = STAGE_OVER;
        if (first->unended > 0) {
            reading->first = first;
            /* It goes on where another broke off. */
            first->mixed |= stage > first->left_at && !reading->headless;
        }
    }
    reading->first->unended++;
    lookup_set(&jobs->by_tag, tag->key, jobs->count - 1);
    jobs->latest = reading;
    return reading;
}

struct reading *jobs_find(struct jobs *jobs, const struct line_tag *tag, enum stage stage)
{
    struct reading *tagged = jobs_last_tagged(jobs, tag);
    if (tagged && tagged->stage <= stage) {
        jobs->interleaved |= tagged != jobs->latest;
        return tagged;
    }
    /* The tag may hold a counter, or the start of another line. */
    if (jobs->latest && jobs->latest->stage <= stage && !jobs->interleaved)
        return jobs->latest;
    return NULL;
}

struct reading *jobs_find_host(const struct jobs *jobs, const char *line, const char *end,
                               int *host)
{
    char name[HOST_BYTES];
    const char *start = host_start(line, end);
    TEXT_SET(name, "%.*s", (int)(end - start), start);
    for (const char *tail = name; *tail; tail++) {
        const int position = lookup_find(&jobs->by_host, tail);
        struct reading *reading = position < 0 ? NULL : jobs->readings[position];
        if (reading && reading->stage < STAGE_CHECKED) {
            *host = nccl_run_host(reading->run, tail);
            return reading;
        }
        /* Only the end of a row can be stuck to it: a number, N/A, a type or a reduction. */
        if (reading || !jobs->latest || !jobs->latest->row.line)
            break;
    }
    return NULL;
}

void jobs_note_host(struct jobs *jobs, const struct reading *reading, const char *host)
{
    lookup_set(&jobs->by_host, host, reading->position);
}

void jobs_finish(struct jobs *jobs)
{
    for (int i = 0; i < jobs->count; i++) {
        struct reading *reading = jobs->readings[i];
        if (reading->first->mixed && !reading->run->dropped) {
            reading->run->dropped = true;
            note_unused(jobs->import, reading->run->source,
                        "this run's lines are mixed with another's, and nothing says which are "
                        "whose; give each job its own file, or tag the lines (srun -l)");
        }
        /* The row in which a run failed is part of that failure. */
        if (!reading->run->dropped && reading->run->finished)
            reading_give_up_row(jobs, reading);
    }
    for (int i = 0; i < jobs->count; i++)
        free(jobs->readings[i]);
    free(jobs->readings);
    lookup_free(&jobs->by_tag);
    lookup_free(&jobs->by_host);
}
