/* Each node's own report lists all the hosts of its job. Parsing that list in every file would take
 * time and memory with the square of the nodes, so files that have the same one share it. */
#pragma once

#include "shared/base/json.h"

/* Starts as zeros. The caller frees `text`. */
struct job_hosts {
    char *text;        /* from "accept" to the end of the list, as the last file had it */
    const cJSON *list; /* in that file's report, which must outlive those that share it */
};

/* As json_parse. */
enum status job_hosts_parse(struct job_hosts *known, const char *name, char *text, cJSON **report);
