/* Other tools' results, to a report. docs/importing.md has the rules. */
#pragma once

#include <time.h>

#include "shared/base/json.h"
#include "shared/base/units.h"

#define IMPORT_FILE_LIMIT_BYTES GIB
enum { IMPORT_LINE_LIMIT_BYTES = 65536 };

struct import;

/* `workload` is for nccl-tests logs that do not name their collective, or "". */
enum status import_start(const char *workload, struct import **import);

/* Takes one file, as file_read_log gives it. What cannot be used is noted, and is no failure; a
 * file of another tool than the earlier ones is. */
enum status import_add(struct import *import, const char *path, const char *content, size_t length,
                       time_t modified);
/* Notes a file that could not be read at all. */
void import_pass_over(struct import *import, const char *path, const char *why);

/* Call it once. `when` is from --when, or 0. The report's "run" still lacks "command" and
 * "options". NULL if no file held a result; the caller deletes any other. */
cJSON *import_finish(struct import *import, time_t when);

/* The list of {path, line, why}. It is whole after import_finish. */
const cJSON *import_unused(const struct import *import);
void import_free(struct import *import);
