#include "pure/report/saved.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "pure/report/first_release.h"
#include "pure/report/foreign.h"
#include "pure/report/format.h"
#include "pure/report/training.h"
#include "pure/report/view.h"
#include "shared/base/files.h"
#include "shared/base/index.h"
#include "shared/base/schema.h"
#include "shared/base/text.h"

/* Keeps sums, squares and ratios of rates finite. */
#define RATE_LEAST 1e-30
#define RATE_MOST 1e30

static bool is_name(const cJSON *value)
{
    return cJSON_IsString(value) && value->valuestring[0];
}

static bool is_count(const cJSON *value)
{
    return schema_is_whole(value, 0x1p53);
}

static bool is_rate(const cJSON *value)
{
    const double number = cJSON_GetNumberValue(value);
    return number >= RATE_LEAST && number <= RATE_MOST;
}

static const struct schema_type name_type = {.fits = is_name,
                                             .wanted = "a string that is not empty"};
static const struct schema_type count_type = {.fits = is_count, .wanted = "a whole number from 0"};
static const struct schema_type rate_type = {.fits = is_rate,
                                             .wanted = "a number from 1e-30 to 1e30"};

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct schema_key entry_keys[] = {
    {"rank", &count_type, .required = true},
    {"host", &schema_text},
    {"uuid", &schema_text},
    {"value", &rate_type},
    {0},
};

static const struct schema_key pair_keys[] = {
    {"from", &count_type, .required = true},
    {"to", &count_type, .required = true},
    {"value", &rate_type},
    {0},
};

static const struct schema_key group_keys[] = {
    {"ranks", &count_type, .number = SCHEMA_LIST},
    {"hosts", &schema_text, .number = SCHEMA_LIST},
    {"value", &rate_type},
    {0},
};

static const struct schema_key result_keys[] = {
    {"id", &name_type, .required = true},
    {"status", &name_type, .required = true, .words = row_status_names},
    {"workload", &name_type, .required = true},
    {"unit", &name_type, .required = true},
    {"label", &schema_text},
    {"variant", &schema_text},
    {"dtype", &schema_text},
    {"mode", &schema_text},
    {"transport", &schema_text},
    {"reason", &schema_text},
    {"size", &count_type},
    {"shape", &count_type, .number = SCHEMA_LIST},
    {"ranks", &count_type},
    {"gpus", &count_type},
    {"nodes", &count_type},
    {"streams", &count_type},
    {"rounds", &count_type},
    {"value", &rate_type},
    {"samples", &rate_type, .number = SCHEMA_LIST},
    {"per_rank", &schema_object, .number = SCHEMA_LIST, .inside = entry_keys},
    {"blamed", &schema_object, .number = SCHEMA_LIST, .inside = entry_keys},
    {"pairs", &schema_object, .number = SCHEMA_LIST, .inside = pair_keys},
    {"groups", &schema_object, .number = SCHEMA_LIST, .inside = group_keys},
    {0},
};

/* Of a result whose status is "ok". */
static const struct schema_key measured_keys[] = {
    {"value", &rate_type, .required = true},
    {"samples", &rate_type, .number = SCHEMA_LIST, .required = true, .if_empty = "is empty"},
    {0},
};

static const struct schema_key comparison_keys[] = {
    {"id", &name_type, .required = true},
    {"baseline", &name_type, .required = true},
    {0},
};

static const struct schema_key run_keys[] = {
    {"when", &schema_text},
    {"options", &schema_object},
    {"software", &schema_object},
    {"environment", &schema_object},
    {0},
};

static const struct schema_key device_keys[] = {
    {"name", &schema_text},
    {"uuid", &schema_text},
    {"pci", &schema_text},
    {0},
};

static const struct schema_key rank_keys[] = {
    {"rank", &count_type, .required = true},
    {"host", &schema_text},
    {"device", &schema_object, .required = true, .inside = device_keys},
    {0},
};

static const struct schema_key report_keys[] = {
    {"status", &name_type, .required = true, .words = WORDS("ok", "failed", "incomplete")},
    {"backend", &name_type, .required = true, .words = WORDS("cuda", "cpu")},
    {"run", &schema_object, .required = true, .inside = run_keys},
    {"ranks", &schema_object, .number = SCHEMA_LIST, .required = true, .inside = rank_keys},
    {"results", &schema_object, .number = SCHEMA_LIST, .required = true, .inside = result_keys},
    {"scaling", &schema_object, .number = SCHEMA_LIST, .inside = comparison_keys},
    {"modes", &schema_object, .number = SCHEMA_LIST, .inside = comparison_keys},
    {"streams", &schema_object, .number = SCHEMA_LIST, .inside = comparison_keys},
    {"links", &schema_object, .number = SCHEMA_LIST, .inside = comparison_keys},
    {"warnings", &schema_text, .number = SCHEMA_LIST},
    {"notes", &schema_text, .number = SCHEMA_LIST},
    {"errors", &schema_text, .number = SCHEMA_LIST},
    {0},
};

/* A failure's text starts with the path from the result to the member. */
static enum status check_result(const cJSON *result, const struct json_index *by_id)
{
    if (json_index_find(by_id, json_text(result, "id")) != result)
        return FAIL(STATUS_USAGE, ".id is that of an earlier result: %s", json_text(result, "id"));
    if (!json_is(result, "status", "ok"))
        return STATUS_OK;
    return schema_check_part(result, measured_keys, SCHEMA_BY_PROGRAM);
}

enum status report_check(const char *name, const cJSON *report)
{
    const cJSON *version = json_member(report, "schema_version");
    if (!version)
        return FAIL(STATUS_USAGE, "%s is not a gpubench report: it has no schema_version", name);
    if (!is_count(version) || version->valuedouble < 1)
        return FAIL(STATUS_USAGE, "%s: schema_version must be a whole number from 1", name);
    if (version->valuedouble > SCHEMA_VERSION)
        return FAIL(STATUS_USAGE,
                    "%s has schema_version %.0f, and this gpubench reads up to %d: use a newer "
                    "gpubench",
                    name, version->valuedouble, SCHEMA_VERSION);
    if (!json_member(report, "results"))
        return FAIL(STATUS_USAGE, "%s is not a gpubench report: it has no results", name);
    TRY(schema_check(name, report, report_keys, SCHEMA_BY_PROGRAM));

    const cJSON *result = json_member(report, "results")->child;
    struct json_index by_id = json_index_make(json_member(report, "results"), "id");
    int position = 0;
    for (; result && check_result(result, &by_id) == STATUS_OK; result = result->next)
        position++;
    json_index_free(&by_id);
    if (result)
        return FAIL(STATUS_USAGE, "%s: results[%d]%s", name, position, failure_text());
    return STATUS_OK;
}

/* Nearly all of a report's texts are, and this is much quicker than cleaning them. */
static bool is_printable_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return *text == '\0';
}

static bool is_named(const cJSON *item, const char *key)
{
    return item && item->string && strcmp(item->string, key) == 0;
}

// NOLINTNEXTLINE(misc-no-recursion): at most JSON_DEPTH_MAX deep
static void make_printable(cJSON *item, const cJSON *parent)
{
    if (item->string && !is_printable_ascii(item->string))
        text_make_one_line(item->string);
    if (cJSON_IsString(item) && !is_printable_ascii(item->valuestring)) {
        const bool sample = is_named(item, "sample") || is_named(item, "sample_prompt");
        if (sample && is_named(parent, "training"))
            sample_make_printable(item->valuestring);
        else if (is_named(item, "reason"))
            text_make_printable(item->valuestring);
        else
            text_make_one_line(item->valuestring);
    }
    for (cJSON *child = item->child; child; child = child->next)
        make_printable(child, item);
}

/* Runs are put in order by this text. A tool that rewrote the file may have given it an offset. */
static void make_time_utc(cJSON *report)
{
    cJSON *run = json_member(report, "run");
    struct tm parts = {0};
    const char *rest = strptime(json_text(run, "when"), "%Y-%m-%d", &parts);
    if (!rest || !*rest)
        return;
    rest = strptime(rest + 1, "%H:%M:%S", &parts);
    if (!rest)
        return;
    rest += strspn(rest, ".0123456789");
    if (!strptime(rest, "%z", &parts))
        return;
    const long offset_seconds = parts.tm_gmtoff;
    const time_t when = timegm(&parts) - offset_seconds;
    char text[32];
    if (strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&when, &parts)))
        cJSON_ReplaceItemInObjectCaseSensitive(run, "when", cJSON_CreateString(text));
}

enum status report_load(const char *path, cJSON **report)
{
    return report_load_among(path, NULL, report);
}

enum status report_load_among(const char *path, struct job_hosts *known, cJSON **report)
{
    char *text = NULL;
    *report = NULL;
    enum status parsed = file_read_text(path, REPORT_LIMIT_BYTES, &text);
    if (parsed == STATUS_USAGE)
        TRY(foreign_check_binary(path, REPORT_LIMIT_BYTES));
    TRY(parsed);
    parsed = known ? job_hosts_parse(known, path, text, report) : json_parse(path, text, report);
    if (!json_member(*report, "schema_version") &&
        foreign_check(path, text, *report) != STATUS_OK) {
        parsed = STATUS_USAGE;
        cJSON_Delete(*report);
        *report = NULL;
    }
    free(text);
    TRY(parsed);
    make_printable(*report, NULL);
    make_time_utc(*report);
    const enum status status = report_check(path, *report);
    if (status != STATUS_OK) {
        cJSON_Delete(*report);
        *report = NULL;
        return status;
    }
    first_release_add_members(*report);
    return STATUS_OK;
}

static int is_report_name(const struct dirent *entry)
{
    return fnmatch("*.json", entry->d_name, FNM_PERIOD | FNM_CASEFOLD) == 0;
}

static enum status walk_folder(const char *folder, const char *except, report_taker *take,
                               void *context)
{
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_report_name, versionsort);
    if (count < 0)
        return FAIL(STATUS_USAGE, "cannot read %s: %s", folder, strerror(errno));
    enum status status = STATUS_OK;
    int taken = 0;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX + NAME_MAX + 1];
        TEXT_SET(path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                 entries[i]->d_name);
        if (status == STATUS_OK && !(except && file_is_same(path, except))) {
            if (file_is_special(path)) /* reading a pipe that nobody writes to would hang */
                status = FAIL(STATUS_USAGE, "%s is a pipe or a device, not a saved report", path);
            else
                status = take(context, path);
            taken++;
        }
        free(entries[i]);
    }
    free(entries);
    if (count == 0)
        return FAIL(STATUS_USAGE,
                    "the folder %s holds no report (*.json).\nIf it has logs of nccl-tests, "
                    "gpubench import makes a report of them.",
                    folder);
    if (taken == 0)
        return FAIL(STATUS_USAGE, "the folder %s holds no other report (*.json)", folder);
    return status;
}

enum status report_walk(char *const *paths, int count, const char *except, report_taker *take,
                        void *context)
{
    int others = 0; /* `except` is left out only if something else is named */
    for (int i = 0; i < count; i++)
        others += !except || !file_is_same(paths[i], except);
    for (int i = 0; i < count; i++) {
        struct stat info;
        if (others && except && file_is_same(paths[i], except))
            continue;
        const bool folder = stat(paths[i], &info) == 0 && S_ISDIR(info.st_mode);
        TRY(folder ? walk_folder(paths[i], except, take, context) : take(context, paths[i]));
    }
    return STATUS_OK;
}
