/* Recognising other tools' output, from signs that even a damaged file has. */
#pragma once

#include <stdbool.h>

#include "shared/base/status.h"

#define TOOL_NCCL_TESTS "nccl-tests"
#define TOOL_GOOGLE_BENCHMARK "google-benchmark"
#define TOOL_NVBENCH "nvbench"
/* The name of a GPU whose model the tool did not print. */
#define UNKNOWN_GPU "unknown GPU"

/* The tool that wrote this JSON, as a report's "imported" names it; or NULL. */
const char *foreign_json_tool(const char *text);
/* "Google Benchmark" for "google-benchmark". */
const char *foreign_tool_title(const char *tool);

/* For a file that was given as a report and is none: fails with a pointer to import. It passes what
 * may be a damaged report, for which the place of the damage is the better message. */
enum status foreign_check(const char *path, const char *text, bool is_json);
/* The same for a file that is not text, as a log with NUL bytes is not. */
enum status foreign_check_binary(const char *path, size_t limit_bytes);
