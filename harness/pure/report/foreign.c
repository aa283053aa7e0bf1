#include "pure/report/foreign.h"

#include <stdlib.h>
#include <string.h>

#include "shared/base/files.h"
#include "shared/base/words.h"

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

static bool is_nccl_log(const char *text, size_t length)
{
    return memmem(text, length, " minBytes", strlen(" minBytes")) ||
           memmem(text, length, " busbw ", strlen(" busbw "));
}

const char *foreign_tool_title(const char *tool)
{
    return strcmp(tool, TOOL_GOOGLE_BENCHMARK) == 0 ? "Google Benchmark" : tool;
}

static enum status point_to_import(const char *path, const char *tool)
{
    struct words command = {0};
    words_add_all(&command,
                  (char *[]){"gpubench", "import", (char *)path, "-o", "report.json", NULL});
    char *line = words_quoted(&command);
    if (tool)
        failure_set("%s is not a gpubench report, but the output of %s.\nNext: %s", path,
                    foreign_tool_title(tool), line);
    else
        failure_set("%s is not a gpubench report.\nIf it is from nccl-tests, Google Benchmark or "
                    "nvbench: %s",
                    path, line);
    free(line);
    words_free(&command);
    return STATUS_USAGE;
}

enum status foreign_check(const char *path, const char *text, bool is_json)
{
    const char first = text[strspn(text, " \t\n")], *tool = foreign_json_tool(text);
    if (!first || strstr(text, "\"schema_version\""))
        return STATUS_OK;
    if (!tool && is_nccl_log(text, strlen(text)))
        tool = TOOL_NCCL_TESTS;
    return tool || (!is_json && first != '{') ? point_to_import(path, tool) : STATUS_OK;
}

enum status foreign_check_binary(const char *path, size_t limit_bytes)
{
    char *bytes = NULL;
    size_t length = 0;
    if (file_is_special(path)) /* a pipe cannot be read again */
        return STATUS_OK;
    TRY(file_read(path, limit_bytes, &bytes, &length));
    const bool is_log = is_nccl_log(bytes, length);
    free(bytes);
    return is_log ? point_to_import(path, TOOL_NCCL_TESTS) : STATUS_OK;
}
