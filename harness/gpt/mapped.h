/* A user's file, mapped for reading. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "base/status.h"

struct mapped {
    char path[PATH_MAX];
    const unsigned char *bytes; /* NULL while closed */
    uint64_t size;
};

/* STATUS_USAGE unless it is a regular file with something in it. */
enum status mapped_open(struct mapped *file, const char *path);
/* Says that a stretch has been read, so that its pages stop counting as this process's memory. */
void mapped_release(const struct mapped *file, uint64_t offset, uint64_t bytes);
void mapped_close(struct mapped *file);
