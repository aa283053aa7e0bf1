/* The commands as --help and the manual describe them. Their code is in rank/commands/. */
#pragma once

#include "rank/options/arguments.h"

struct invocation {
    enum command command;
    char **argv;  /* the whole command line */
    char **words; /* what follows the command's name */
};

struct example {
    const char *line, *purpose;
};

enum { EXAMPLES_MAX = 7 };

struct command_entry {
    const char *name, *summary;
    const char *operands; /* for the usage line; NULL if it takes none */
    const char *details;
    bool on_files;                             /* it needs no launcher */
    struct example examples[EXAMPLES_MAX + 1]; /* ends with one that has no line */
};

extern const struct command_entry commands[COMMAND_COUNT];

void command_print_help(enum command command);
/* An option's value without the parser, which may not have run or come so far; or `otherwise`. */
const char *typed_value(const struct invocation *invocation, const char *flag,
                        const char *otherwise);
