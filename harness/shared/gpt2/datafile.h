/* A user's large file, read a piece at a time. It is not mapped: a mapped file that is cut short
 * while it is in use reads as zeros, or kills its reader with SIGBUS. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "shared/base/status.h"

struct datafile {
    char path[PATH_MAX];
    uint64_t size; /* when it was opened; 0 while closed */
    int fd;
};

/* STATUS_USAGE unless it is a regular file with something in it. */
enum status datafile_open(struct datafile *file, const char *path);
/* STATUS_USAGE unless all the bytes are still there. */
enum status datafile_read(const struct datafile *file, uint64_t offset, uint64_t bytes, void *out);
void datafile_close(struct datafile *file);
