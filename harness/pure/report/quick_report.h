/* Loading a report that is only going to be read, several times as fast as report_load. That
 * matters for a year of them, which is over a gigabyte. */
#pragma once

#include "shared/base/json.h"

struct quick_report {
    cJSON *root;  /* nothing in it may be deleted or replaced, other than by quick_report_drop */
    char *text;   /* the file, which the tree's texts point into; NULL if report_load read it */
    size_t count; /* of the tree's items, which are one array */
};

/* Gives the tree or the failure that report_load gives. Only after success must it be freed. */
enum status quick_report_load(const char *path, struct quick_report *report);
/* Takes a member out of one of its objects. */
void quick_report_drop(const struct quick_report *report, cJSON *object, const char *key);
void quick_report_free(struct quick_report *report);
