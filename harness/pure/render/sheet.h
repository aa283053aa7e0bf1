/* A verdict in no particular format: a headline, notes, and a table of cases that passed, failed or
 * were skipped. A command fills it with any text at all; each format escapes in its own way. */
#pragma once

#include <stdio.h>

#include "shared/base/format.h"
#include "shared/base/json.h"
#include "shared/base/words.h"

enum case_outcome { OUTCOME_PASS, OUTCOME_FAIL, OUTCOME_SKIPPED };

enum column_kind {
    COLUMN_TEXT,   /* for Prometheus, a label */
    COLUMN_NUMBER, /* this and the rest are metrics */
    COLUMN_RATE,   /* in the case's unit */
    COLUMN_SHARE,  /* 0.85 is shown to people as 85% */
    COLUMN_CHANGE, /* -0.05 is shown to people as -5.0% */
    COLUMN_BYTES,  /* 2048 is shown to people as 2 KiB */
};

struct column {
    const char *key;   /* in lower case with underscores: for CSV and Prometheus */
    const char *title; /* for people; NULL hides the column from them */
    enum column_kind kind;
    const char *help; /* what a metric is */
};

enum { SHEET_COLUMNS_MAX = 24 };

struct sheet_case {
    enum case_outcome outcome;
    char *group, *name; /* the pair is unique in the sheet; the group may be "" */
    char *label;        /* the name as people read it */
    char *verdict;      /* one word: "slower", "UNTESTED" */
    char *message, *unit;
    const cJSON *labels;            /* of its own run, in a sheet of several; or NULL */
    char *texts[SHEET_COLUMNS_MAX]; /* by column; NULL and NaN are empty cells */
    double figures[SHEET_COLUMNS_MAX];
    struct words csv_cells; /* by the sheet's csv_keys; it may end early */
};

/* Start with kind, group_key, name_key and columns set, and the rest zero. */
struct sheet {
    const char *kind;                 /* "accept": names the JUnit suite and the metrics */
    const char *group_key, *name_key; /* what groups and names are: "host" and "check" */
    const struct column *columns;     /* ends with one that has no key */
    const char *source; /* optional: the file that it is about, where there are several */

    const cJSON *labels; /* optional: the object of --label's texts, which must outlive the sheet */
    const cJSON *baselines; /* of a comparison: a list of {"path", "labels"}, oldest first */
    enum case_outcome outcome;
    char *headline;
    int note_count, count;
    char **notes;
    struct sheet_case *cases;
    struct words csv_keys; /* of columns that only CSV has, after all others */
};

/* All of these copy their texts, and take NULL for "". */
void sheet_conclude(struct sheet *sheet, enum case_outcome outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void sheet_note(struct sheet *sheet, const char *format, ...) __attribute__((format(printf, 2, 3)));

struct case_facts {
    enum case_outcome outcome;
    const char *group, *name;
    const char *label, *verdict; /* if NULL, the name, and pass, fail or skipped */
    const char *message, *unit;
};
/* The pointer is good until the next case is added. Set its figures directly. */
struct sheet_case *sheet_add(struct sheet *sheet, struct case_facts facts);
void case_set_text(struct sheet_case *row, int column, const char *text);
void sheet_free(struct sheet *sheet);

/* In any format but JSON; text is the headline and the notes. People get failures first. */
void sheet_render(const struct sheet *sheet, enum format format, FILE *out);
