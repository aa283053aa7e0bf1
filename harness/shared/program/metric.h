/* --metric: finding the figure that a program prints. */
#pragma once

#include <stdbool.h>

#include "shared/base/status.h"

enum { METRIC_PATTERN_MAX = 512 };

struct metric;

/* Fails unless the pattern is a Perl-style regular expression with a group. */
enum status metric_open(const char *pattern, struct metric **metric);
void metric_close(struct metric *metric);

/* Starts as zeros. */
struct metric_match {
    bool found;
    bool partial; /* the number goes on beyond the group */
    char text[64];
};

/* If the line has a match whose group starts at `from` or later, the last one replaces *match. */
void metric_search(struct metric *metric, const char *line, size_t length, size_t from,
                   struct metric_match *match);
/* Fails unless there was a match, and its group holds all of a number above zero. */
enum status metric_value(const struct metric_match *match, double *value);
