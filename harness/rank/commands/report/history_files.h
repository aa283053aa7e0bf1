/* gpubench report over the reports of many nights. */
#pragma once

#include "pure/judge/accept/criteria.h"
#include "pure/report/report_files.h"
#include "shared/base/format.h"

/* A file that cannot be read is named and left out. The rest is still written to `output`, and
 * then this fails. */
enum status write_history(const struct report_files *files, struct terms terms, enum format format,
                          const char *output);
