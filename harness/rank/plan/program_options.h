/* The options for measuring a user's program. Plain data, as all options are. */
#pragma once

#include <limits.h>

#include "shared/base/words.h"
#include "shared/program/metric.h"

enum { PROGRAM_NAME_MAX = 64, PROGRAM_UNIT_MAX = 24, COMMAND_BYTES_MAX = 1 << 16 };

struct program_options {
    char name[PROGRAM_NAME_MAX], metric[METRIC_PATTERN_MAX], unit[PROGRAM_UNIT_MAX];
    bool lower_is_better;
    char against[PATH_MAX];

    /* The command. It comes from the command line alone, never from a file. */
    int word_count;                /* 0 if there is none */
    char words[COMMAND_BYTES_MAX]; /* each ends with a NUL */
};

/* `words` ends with NULL. */
enum status program_set_command(struct program_options *program, char *const *words);
/* The caller frees it. */
struct words program_command(const struct program_options *program);
bool program_mentions(const struct program_options *program, const char *placeholder);
