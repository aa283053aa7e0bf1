/* Saved reports in order of time, before any of them is loaded. */
#pragma once

#include "shared/base/json.h"

/* The day of a report that does not say when it ran, or that cannot be read. */
#define NO_DAY (-2000000000)

struct report_file {
    char *path;
    char *when; /* its run's; "" if that is not known */
    int day;    /* of its night, counted from 1970 */
    int place;  /* among the files as they were named */
};

/* Oldest first; those of the same second stay in the order that they were named. */
struct report_files {
    struct report_file *items;
    int count;
    bool has_pipe; /* it can be read only once, so no file has a time, and none was moved */
};

/* Hands over paths as report_walk does, but a folder that has no report of its own stands for the
 * folders in it, as in nights/DATE/HOST.json. */
enum status report_walk_deep(char *const *paths, int count,
                             enum status (*take)(void *context, const char *path), void *context);

/* Walks in that way. A file that is named twice counts once. After a failure the list must still
 * be freed. */
enum status report_files_list(char *const *paths, int count, struct report_files *files);
void report_files_free(struct report_files *files);

/* Whether the file holds one of the texts, which end with NULL. Much quicker than loading it. */
bool report_file_mentions(const struct report_file *file, const char *const *texts);
