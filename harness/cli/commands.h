/* A file for each command. A command prints its own failure and returns the exit status. */
#pragma once

#include "cli/arguments.h"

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
};
extern const struct command_entry commands[COMMAND_COUNT];

void command_print_help(enum command command);

enum status run_main(const struct invocation *invocation);
enum status map_main(const struct invocation *invocation);
enum status exec_main(const struct invocation *invocation);
enum status doctor_main(const struct invocation *invocation);
