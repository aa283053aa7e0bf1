/* What --help and the manual page share. commands.h declares command_print_help. */
#pragma once

#include "rank/options/commands.h"

struct option_help {
    char lead[96];   /* "-o, --output FILE" */
    char text[1024]; /* its choices, its meaning and its default */
};
struct option_help option_help(const struct option_entry *entry);
/* The title of the group that it is in. */
const char *option_heading(const struct option_entry *entry);
