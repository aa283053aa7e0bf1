#include "pure/import/import.h"

#include <stdlib.h>
#include <string.h>

#include "pure/import/json_mend.h"
#include "pure/import/nccl.h"
#include "pure/import/nccl_kinds.h"
#include "pure/import/timings.h"
#include "pure/report/foreign.h"
#include "pure/report/format.h"
#include "pure/report/id.h"
#include "shared/base/text.h"

enum status import_start(const char *workload, struct import **import)
{
    const struct collective_kind *kind = NULL;
    if (*workload)
        TRY(collective_kind_named(workload, &kind));
    *import = allocate(1, sizeof **import);
    **import = (struct import){.workload = kind,
                               .unused = cJSON_CreateArray(),
                               .software = cJSON_CreateObject(),
                               .environment = cJSON_CreateObject()};
    note_version(*import, "gpubench", GPUBENCH_VERSION);
    cJSON *mpi = json_add_object((*import)->software, "mpi"); /* no tool names it */
    cJSON_AddNullToObject(mpi, "version");
    cJSON_AddNullToObject(mpi, "path");
    return STATUS_OK;
}

void import_pass_over(struct import *import, const char *path, const char *why)
{
    note_unused(import, (struct source){.path = path}, "%s", why);
}

static enum status keep_to_one_tool(struct import *import, const char *tool, const char *path)
{
    if (!import->tool) {
        import->tool = tool;
        import->first_path = path;
    }
    if (strcmp(import->tool, tool) != 0)
        return FAIL(STATUS_USAGE,
                    "%s is from %s, and %s from %s; a report holds one tool's results, so import "
                    "them separately",
                    import->first_path, foreign_tool_title(import->tool), path,
                    foreign_tool_title(tool));
    return STATUS_OK;
}

/* A copy has the same tree, whatever its blanks are. */
static bool is_copy(struct import *import, const char *path, const cJSON *root)
{
    char *plain = allocated(cJSON_PrintUnformatted(root));
    const struct id_digest digest = id_digest(plain);
    cJSON_free(plain);
    const int earlier = lookup_find(&import->digests, digest.text);
    if (earlier < 0)
        lookup_set(&import->digests, digest.text, import->paths.count - 1);
    else
        note_unused(import, (struct source){.path = path}, "the same run as %s, so it counts once",
                    import->paths.items[earlier]);
    return earlier >= 0;
}

static void read_json(struct import *import, const char *tool, const char *path,
                      const char *content)
{
    bool cut = false;
    cJSON *root = NULL;
    char *mended = json_mend(content, &cut);
    const enum status status = json_parse(path, mended, &root);
    free(mended);
    const int first = import->timing_count;
    if (status != STATUS_OK) {
        import_pass_over(import, path, failure_text());
    } else if (strcmp(tool, TOOL_NCCL_TESTS) == 0) {
        nccl_read_json(import, path, root);
    } else if (!is_copy(import, path, root)) {
        if (strcmp(tool, TOOL_NVBENCH) == 0)
            nvbench_read(import, path, root);
        else
            google_benchmark_read(import, path, root);
        timings_close_file(import, path, first, cut);
    }
    cJSON_Delete(root);
}

static bool is_packed(const char *content, size_t length)
{
    static const struct {
        size_t offset;
        const char *bytes;
    } signs[] = {{0, "\x1f\x8b"},         {0, "PK\x03\x04"},       {0, "\xfd\x37zXZ"},
                 {0, "\x28\xb5\x2f\xfd"}, {0, "\x04\x22\x4d\x18"}, {0, "7z\xbc\xaf"},
                 {4, "1AY&SY"},           {257, "ustar"}};
    for (int i = 0; i < COUNT_OF(signs); i++)
        if (length > signs[i].offset && text_starts(content + signs[i].offset, signs[i].bytes))
            return true;
    return false;
}

static const char *why_unknown(const char *content, size_t length)
{
    if (length == strspn(content, " \t\n"))
        return "it is empty";
    if (strstr(content, "\"schema_version\""))
        return "it is a gpubench report already; give it to accept, compare or report";
    if (strstr(content, "\nRun on (") || strstr(content, "# Benchmark Results"))
        return "import needs this benchmark's JSON: run it with --benchmark_out=FILE, or for "
               "nvbench, --json FILE";
    return "it holds no run of nccl-tests, and is not JSON from nccl-tests, Google Benchmark or "
           "nvbench";
}

enum status import_add(struct import *import, const char *path, const char *content, size_t length,
                       time_t modified)
{
    import->modified = grow_array(import->modified, import->paths.count, sizeof *import->modified);
    import->modified[import->paths.count] = modified;
    words_add(&import->paths, path);
    path = import->paths.items[import->paths.count - 1];
    const char *tool = foreign_json_tool(content);
    const bool is_report = *content == '{' && strstr(content, "\"schema_version\"");
    if (tool) {
        TRY(keep_to_one_tool(import, tool, path));
        read_json(import, tool, path, content);
    } else if (is_packed(content, length)) {
        import_pass_over(import, path, "it is an archive or is compressed; unpack it first");
    } else if (!is_report && nccl_read_log(import, path, content, length)) {
        TRY(keep_to_one_tool(import, TOOL_NCCL_TESTS, path));
    } else {
        import_pass_over(import, path, why_unknown(content, length));
    }
    return STATUS_OK;
}

static time_t newest_file(const struct import *import)
{
    time_t newest = 0;
    for (int i = 0; i < import->paths.count; i++)
        if (import->modified[i] > newest && lookup_find(&import->used, import->paths.items[i]) >= 0)
            newest = import->modified[i];
    return newest;
}

static void add_origin(const struct import *import, time_t when, cJSON *report)
{
    const char *dated_by = "option";
    if (!when) {
        dated_by = import->newest_date ? "logs" : "files";
        when = import->newest_date ? import->newest_date : newest_file(import);
    }
    char date[32] = "";
    struct tm parts;
    if (gmtime_r(&when, &parts))
        strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", &parts);
    cJSON *run = json_member(report, "run"), *origin = json_member(report, "imported");
    json_add_text(run, "when", date);
    cJSON_AddItemToObject(run, "software", cJSON_Duplicate(import->software, true));
    cJSON_AddItemToObject(run, "environment", cJSON_Duplicate(import->environment, true));
    json_add_text(origin, "tool", import->tool);
    json_add_count(origin, "files", import->used.count);
    json_add_count(origin, "runs", import->runs_used);
    json_add_text(origin, "dated_by", dated_by);
    cJSON_AddItemToObject(origin, "unused", cJSON_Duplicate(import->unused, true));
}

static int by_place(const void *first, const void *second)
{
    const cJSON *a = *(cJSON *const *)first, *b = *(cJSON *const *)second;
    const int order = source_order((struct source){json_text(a, "path"), json_int(a, "line")},
                                   (struct source){json_text(b, "path"), json_int(b, "line")});
    return order ? order : strcmp(json_text(a, "why"), json_text(b, "why"));
}

static void sort_unused(cJSON *unused)
{
    const int count = cJSON_GetArraySize(unused);
    cJSON **entries = allocate((size_t)count, sizeof(cJSON *));
    for (int i = 0; i < count; i++)
        entries[i] = cJSON_DetachItemFromArray(unused, 0);
    qsort((void *)entries, (size_t)count, sizeof(cJSON *), by_place);
    for (int i = 0; i < count; i++)
        cJSON_AddItemToArray(unused, entries[i]);
    free((void *)entries);
}

static bool any_failed(const cJSON *results)
{
    const cJSON *result = NULL;
    cJSON_ArrayForEach (result, results)
        if (!json_is(result, "status", "ok") && !json_is(result, "status", "skipped"))
            return true;
    return false;
}

cJSON *import_finish(struct import *import, time_t when)
{
    cJSON *ranks = cJSON_CreateArray(), *results = cJSON_CreateArray();
    nccl_settle(import);
    nccl_write(import, ranks, results);
    timings_write(import, ranks, results);
    sort_unused(import->unused);

    cJSON *report = cJSON_CreateObject();
    json_add_count(report, "schema_version", SCHEMA_VERSION);
    json_add_text(report, "status", any_failed(results) ? "failed" : "ok");
    const bool on_cpu = import->tool && strcmp(import->tool, TOOL_GOOGLE_BENCHMARK) == 0;
    json_add_text(report, "backend", on_cpu ? "cpu" : "cuda");
    json_add_object(report, "imported");
    json_add_object(report, "run");
    cJSON_AddItemToObject(report, "ranks", ranks);
    cJSON_AddItemToObject(report, "results", results);
    cJSON_AddArrayToObject(report, "scaling");
    cJSON_AddArrayToObject(report, "modes");
    if (!results->child) {
        cJSON_Delete(report);
        return NULL;
    }
    add_origin(import, when, report);
    return report;
}

const cJSON *import_unused(const struct import *import)
{
    return import->unused;
}

void import_free(struct import *import)
{
    if (!import)
        return;
    for (int i = 0; i < import->nccl_run_count; i++)
        nccl_run_free(import->nccl_runs[i]);
    free((void *)import->nccl_runs);
    for (int i = 0; i < import->timing_count; i++)
        timing_free(import->timings[i]);
    free((void *)import->timings);
    lookup_free(&import->digests);
    words_free(&import->paths);
    lookup_free(&import->used);
    free(import->modified);
    cJSON_Delete(import->unused);
    cJSON_Delete(import->software);
    cJSON_Delete(import->environment);
    free(import);
}
