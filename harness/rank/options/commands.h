/* A file for each command. A command prints its own failure and returns the exit status. */
#pragma once

#include "rank/options/arguments.h"

struct invocation {
    enum command command;
    char **argv;  /* the whole command line */
    char **words; /* what follows the command's name */
};

struct command_entry {
    const char *name, *summary;
    const char *operands; /* for the usage line; NULL if it takes none */
    const char *details;
    enum status (*main)(const struct invocation *invocation);
    /* Optional: settles further options, once the command line and --config are read. */
    enum status (*complete)(struct arguments *arguments);
    bool on_files; /* it needs no launcher */
};
extern const struct command_entry run_command, map_command, exec_command, doctor_command,
    train_command, compare_command, accept_command, report_command;
extern const struct command_entry *const commands[COMMAND_COUNT];

void command_print_help(enum command command);
/* An option's value without the parser, which may not have run or come so far; or `otherwise`. */
const char *typed_value(const struct invocation *invocation, const char *flag,
                        const char *otherwise);
