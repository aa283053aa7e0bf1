/* Reading and removing files. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "shared/base/status.h"

/* Reads the start of the file that the format names, trimmed. For /proc and /sys. */
bool file_read_short(char *out, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Reads a user's file or pipe whole and adds a NUL. The caller frees *content. */
enum status file_read(const char *path, size_t limit_bytes, char **content, size_t *length);

/* Reads a file that a person may have edited: UTF-8 or UTF-16, with or without a byte-order mark,
 * with any line ends. *text, which the caller frees, is UTF-8 without mark or carriage returns. */
enum status file_read_text(const char *path, size_t limit_bytes, char **text);

/* The same for a program's output, in which NUL bytes may stand, and stay. So it has a length. */
enum status file_read_log(const char *path, size_t limit_bytes, char **text, size_t *length);

/* True if both exist and are one file. */
bool file_is_same(const char *a, const char *b);
/* The same, or if neither exists, true if creating one would create the other. */
bool file_would_be_same(const char *a, const char *b);
/* True for a pipe, a device or a socket. */
bool file_is_special(const char *path);
/* Where a symbolic link ends, even if nothing is there yet. Any other path stays as it is. */
void file_follow_links(const char *path, char out[PATH_MAX]);

/* As mkdir -p does. Sets errno on failure, as does the next. */
bool file_make_folders(const char *path);
bool file_write_all(int fd, const void *data, size_t bytes);
/* Closes *fd unless it is -1, and makes it -1. */
void file_close(int *fd);
/* Never follows a symbolic link. */
void file_remove_tree(const char *path);

/* What stands before /proc, /sys and /dev where they describe the machine: "" or
 * GPUBENCH_SYSROOT. */
const char *system_root(void);
