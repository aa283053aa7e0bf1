/* Which run a line of a log belongs to.
 *
 * One file may hold the output of several jobs at once. If their lines have tags, such as pdsh's
 * "node07:", each tag has its own runs. Without tags nothing says whose a row is, so runs that
 * overlap are found out and left unused. */
#pragma once

#include "pure/import/log_lines.h"
#include "pure/import/nccl_rows.h"

/* The parts of a run's output, in order. */
enum stage {
    STAGE_VERSION,
    STAGE_NAME,
    STAGE_SETTINGS,
    STAGE_DEVICES,
    STAGE_TABLE,
    STAGE_CHECKED, /* "Out of bounds values" */
    STAGE_OVER,
};

/* A run while it is being read. */
struct reading {
    struct nccl_run *run;
    int position; /* in its file */
    enum stage stage;
    struct table_layout layout;
    bool headless; /* it begins with its table, as a script's summary of a run may */
    bool has_headings, has_hole;
    struct nccl_row row; /* that awaits its figures, if its line is not 0 */
    int halves_read;

    /* The earliest run with its tag that may still have been going when it began; or itself. */
    struct reading *first;
    int unended;        /* of `first`: how many of those runs have not been seen to end */
    bool mixed;         /* likewise: they did overlap */
    enum stage left_at; /* likewise: the earliest stage at which one of them broke off */
};

struct jobs {
    struct import *import;
    struct source source; /* of the line at hand */
    struct reading **readings;
    int count;
    struct reading *latest;
    struct lookup by_tag, by_host; /* the latest reading of each */
    bool interleaved;              /* tags have been seen to alternate */
};

/* Starts a run. With a NULL tag it is one that only its errors show. */
struct reading *jobs_begin(struct jobs *jobs, const struct line_tag *tag, enum stage stage);
/* The run that has not passed the stage, and that a line with this tag belongs to; or NULL. */
struct reading *jobs_find(struct jobs *jobs, const struct line_tag *tag, enum stage stage);
/* The last run with the tag, whatever its stage; or NULL. */
struct reading *jobs_last_tagged(const struct jobs *jobs, const struct line_tag *tag);
/* The unfinished run on the host whose name ends at `end`, or NULL. The name may have other text
 * stuck to its front. *host is its position in that run's list. */
struct reading *jobs_find_host(const struct jobs *jobs, const char *line, const char *end,
                               int *host);
void jobs_note_host(struct jobs *jobs, const struct reading *reading, const char *host);

/* Notes the row that awaits its figures, if there is one, as torn. */
void reading_give_up_row(struct jobs *jobs, struct reading *reading);
/* Notes the runs that overlapped, and frees all but the runs. */
void jobs_finish(struct jobs *jobs);
