/* gpubench report over the reports of many nights. */
#pragma once

#include "pure/judge/accept/criteria.h"
#include "pure/report/report_files.h"
#include "shared/base/format.h"

struct history_request {
    struct terms terms;
    enum format format;
    bool newest; /* Prometheus gets no results of older nights */
    const char *output;
};

/* A file that cannot be read is named and left out. The others are still written, and then the
 * call fails. */
enum status write_history(const struct report_files *files, struct history_request request);
