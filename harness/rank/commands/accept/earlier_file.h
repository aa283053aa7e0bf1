/* A file that an earlier run left, and that people act on. It must not outlive a run that crashes,
 * hangs or is killed, so it goes when the run starts. */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <sys/stat.h>

/* The caller frees the content, which is NULL if there was none. */
struct earlier_file {
    char path[PATH_MAX];
    char *content;
    size_t length;
    struct stat info;
};

/* It keeps the failure's text as it is. */
void earlier_file_remove(const char *path, struct earlier_file *earlier);
/* Puts it back, for a run that turns out to be a usage error. */
void earlier_file_restore(const struct earlier_file *earlier);
