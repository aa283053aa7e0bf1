/* An output file that is replaced whole or not at all. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "shared/base/status.h"

struct output {
    char path[PATH_MAX];      /* as the user gave it; "-" is standard output */
    char target[PATH_MAX];    /* with symbolic links followed */
    char temporary[PATH_MAX]; /* empty for a device or pipe, which cannot be replaced */
};

/* Checks that the path can be written, and leaves whatever is there as it is. */
enum status output_open(struct output *output, const char *path);

/* A device or pipe gets only the final content; that is also the only one synced to disk. */
enum status output_write(const struct output *output, const char *content, bool final);

/* True for "-", /dev/stdout and its other names. */
bool output_names_stdout(const char *path);
bool output_is_stdout(const struct output *output);
