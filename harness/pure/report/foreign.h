/* Recognising other tools' output, from signs that even a damaged file has. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define TOOL_NCCL_TESTS "nccl-tests"
#define TOOL_GOOGLE_BENCHMARK "google-benchmark"
#define TOOL_NVBENCH "nvbench"
/* The name of a GPU whose model the tool did not print. */
#define UNKNOWN_GPU "unknown GPU"

/* The tool that wrote this JSON, as a report's "imported" names it; or NULL. */
const char *foreign_json_tool(const char *text);
/* Whether it has lines of nccl-tests. NUL bytes may stand in it. */
bool foreign_is_nccl_log(const char *text, size_t length);
/* "Google Benchmark" for "google-benchmark". */
const char *foreign_tool_title(const char *tool);
