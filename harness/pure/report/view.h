/* A report's results, each linked to what the report compares it with. The tables and the
 * conclusions read this. Making it and grouping it take time in proportion to n log n. */
#pragma once

#include "shared/base/index.h"
#include "shared/base/statistics.h"

struct comparison {
    const cJSON *entry; /* NULL if the report has none, or its baseline was not measured */
    const struct row *base;
};

struct row {
    const cJSON *result;
    bool ok;
    int ranks, devices; /* GPUs, or on the CPU, cores */
    double value;
    struct comparison scaling, mode, streams, link;
};

struct view {
    const cJSON *report;
    bool on_gpu;
    struct row *rows;
    int count;
};

struct view view_make(const cJSON *report);
void view_free(struct view *view);

/* Several ranks compute on one GPU, and on no other. */
bool row_shares_one_gpu(const struct row *row);
bool row_is_collective(const struct row *row);
/* 0 if it has no limit. */
int row_mps_percentage(const struct row *row);

/* A result against a baseline, as the report judged it. */
struct difference row_difference(const struct row *row, struct comparison comparison);
/* The same for any two results, from their samples. */
struct difference rows_difference(const struct row *row, const struct row *base);
/* The lowest and the highest of its rounds' medians. */
struct range row_range(const struct row *row);
/* How far apart those are, over its value. */
double row_unsteadiness(const struct row *row);

/* Rows that have the same key, in the report's order. */
struct family {
    const struct row **rows;
    int count;
};

/* In order of their first rows. */
struct families {
    struct family *items;
    int count;
    const struct row **storage;
};

enum { FAMILY_KEY_MAX = 2560 };
/* `key` starts as "", and a row that it is left so for is in no family. */
typedef void family_key(const struct row *row, char *key, size_t size);
struct families families_make(const struct view *view, family_key *write_key);
void families_free(struct families *families);
