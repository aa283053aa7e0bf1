/* Saved reports that are to be judged together. */
#pragma once

#include "pure/report/job_hosts.h"

/* Starts as zeros. */
struct report_set {
    cJSON **items; /* in the order that they were added */
    int count;
    struct job_hosts hosts;
};

/* Loads the file as report_load does. After a failure the set can only be freed. */
enum status report_set_add(struct report_set *set, const char *path);
void report_set_free(struct report_set *set);

static inline const cJSON *const *report_set_items(const struct report_set *set)
{
    return (const cJSON *const *)set->items;
}
