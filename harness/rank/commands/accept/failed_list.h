/* The file of --failed-nodes: the hosts that failed, one to a line. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "shared/base/json.h"

enum status failed_list_write(const char *path, const cJSON *acceptance);

/* What was in the file before. The caller frees the content, which is NULL if there was none. */
struct earlier_list {
    char path[PATH_MAX];
    char *content;
    size_t length;
    struct stat info;
};

/* Nodes are drained from this list, so an earlier run's must not outlive a run that crashes, hangs
 * or is killed. It keeps the failure's text as it is. */
void failed_list_forget(const char *path, struct earlier_list *earlier);
/* Puts it back, for a run that turns out to be a usage error. */
void failed_list_restore(const struct earlier_list *earlier);
