#include "pure/report/foreign.h"

#include <string.h>

/* Inside a string, the quotes would have backslashes. */
static bool has_key(const char *text, const char *quoted)
{
    for (const char *at = text; (at = strstr(at, quoted));) {
        at += strlen(quoted);
        if (at[strspn(at, " \t\n")] == ':')
            return true;
    }
    return false;
}

const char *foreign_json_tool(const char *text)
{
    if (text[strspn(text, " \t\n")] != '{' || has_key(text, "\"schema_version\""))
        return NULL;
    if (has_key(text, "\"context\"") &&
        (has_key(text, "\"benchmarks\"") || has_key(text, "\"num_cpus\"")))
        return TOOL_GOOGLE_BENCHMARK;
    if (has_key(text, "\"nvbench\"") ||
        (has_key(text, "\"benchmarks\"") && has_key(text, "\"devices\"")))
        return TOOL_NVBENCH;
    if (has_key(text, "\"args\"") && (has_key(text, "\"nccl_version\"") ||
                                      (has_key(text, "\"start_time\"") && strstr(text, "_perf"))))
        return TOOL_NCCL_TESTS;
    return NULL;
}

bool foreign_is_nccl_log(const char *text, size_t length)
{
    return memmem(text, length, " minBytes", strlen(" minBytes")) ||
           memmem(text, length, " busbw ", strlen(" busbw "));
}

const char *foreign_tool_title(const char *tool)
{
    return strcmp(tool, TOOL_GOOGLE_BENCHMARK) == 0 ? "Google Benchmark" : tool;
}
