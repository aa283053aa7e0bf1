/* Reading a report back from its file. */
#pragma once

#include "pure/report/job_hosts.h"
#include "shared/base/json.h"
#include "shared/base/units.h"

#define REPORT_LIMIT_BYTES GIB

/* Reads the file, checks it as below, and adds the members that the first release lacked. Every
 * text and key in it has been through text_make_one_line, except that a "reason" keeps its line
 * feeds: it has a line for each rank that failed, and must be shown indented. The caller deletes
 * *report, which a failure leaves NULL. */
enum status report_load(const char *path, cJSON **report);
/* The same, for one of many files. Those of one job all list its hosts, and `known` lets them share
 * one copy of that list. Do not pass it again after a failure. */
enum status report_load_among(const char *path, struct job_hosts *known, cJSON **report);

/* Passes a report of a version that we can read, in which every member that saved.c lists has its
 * type. So `ranks` and `results` are arrays of objects, ids are distinct, and a result whose status
 * is "ok" has a positive value and samples. Other members may have any type; view.h reads them
 * safely. */
enum status report_check(const char *name, const cJSON *report);

/* Hands over each path until one fails. A folder stands for its *.json files in order of name,
 * other than `except`, which may be NULL; one that has none is refused. */
typedef enum status report_taker(void *context, const char *path);
enum status report_walk(char *const *paths, int count, const char *except, report_taker *take,
                        void *context);
