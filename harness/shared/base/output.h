/* An output file that is replaced whole or not at all. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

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

/* For content that comes in pieces. Start with `output` set, and the rest zero. */
struct output_writing {
    const struct output *output;
    bool begun, is_in_line;
    int fd;
    /* The first errno. Once it is set, nothing more is written and no file is replaced. */
    int error;
};

void output_append(struct output_writing *writing, const char *bytes, size_t length);
/* Ends the last line, and only now replaces the file. */
enum status output_end(struct output_writing *writing, bool sync);

/* True for "-", /dev/stdout and its other names. */
bool output_names_stdout(const char *path);
bool output_is_stdout(const struct output *output);
