#include "pure/report/saved.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "pure/report/first_release.h"
#include "pure/report/format.h"
#include "shared/base/files.h"
#include "shared/base/index.h"
#include "shared/base/text.h"

/* Keeps sums, squares and ratios of rates finite. */
#define RATE_LEAST 1e-30
#define RATE_MOST 1e30

enum kind { TEXT, NAME, COUNT, RATE, OBJECT, TEXTS, COUNTS, RATES, OBJECTS };

/* Lists of rules end with one that has no key. An optional member may also be null. */
struct rule {
    const char *key;
    enum kind kind;
    bool required;
    const struct rule *inside; /* for an object, or each object of a list */
    const char *const *words;  /* that a text may be */
};

#define RULES(...) ((const struct rule[]){__VA_ARGS__, {0}})
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct rule lane_rules[] = {
    {"rank", COUNT, true}, {"host", TEXT}, {"uuid", TEXT}, {"value", RATE}, {0}};

static const struct rule result_rules[] = {
    {"id", NAME, true},
    {"status", NAME, true, .words = WORDS("ok", "skipped", "wrong", "crashed", "timeout")},
    {"workload", NAME, true},
    {"unit", NAME, true},
    {"label", TEXT},
    {"variant", TEXT},
    {"dtype", TEXT},
    {"mode", TEXT},
    {"transport", TEXT},
    {"reason", TEXT},
    {"size", COUNT},
    {"shape", COUNTS},
    {"ranks", COUNT},
    {"gpus", COUNT},
    {"nodes", COUNT},
    {"streams", COUNT},
    {"rounds", COUNT},
    {"value", RATE},
    {"samples", RATES},
    {"per_rank", OBJECTS, false, lane_rules},
    {"blamed", OBJECTS, false, lane_rules},
    {"pairs", OBJECTS, false, RULES({"from", COUNT, true}, {"to", COUNT, true}, {"value", RATE})},
    {"groups", OBJECTS, false, RULES({"ranks", COUNTS}, {"hosts", TEXTS}, {"value", RATE})},
    {0}};

static const struct rule measured_rules[] = {{"value", RATE, true}, {"samples", RATES, true}, {0}};
static const struct rule ratio_rules[] = {{"id", NAME, true}, {"baseline", NAME, true}, {0}};

static const struct rule report_rules[] = {
    {"status", NAME, true, .words = WORDS("ok", "failed", "incomplete")},
    {"backend", NAME, true, .words = WORDS("cuda", "cpu")},
    {"run", OBJECT, true,
     RULES({"when", TEXT}, {"options", OBJECT}, {"software", OBJECT}, {"environment", OBJECT})},
    {"ranks", OBJECTS, true,
     RULES({"rank", COUNT, true}, {"host", TEXT},
           {"device", OBJECT, true, RULES({"name", TEXT}, {"uuid", TEXT}, {"pci", TEXT})})},
    {"results", OBJECTS, true, result_rules},
    {"scaling", OBJECTS, false, ratio_rules},
    {"modes", OBJECTS, false, ratio_rules},
    {"streams", OBJECTS, false, ratio_rules},
    {"links", OBJECTS, false, ratio_rules},
    {"warnings", TEXTS},
    {"notes", TEXTS},
    {"errors", TEXTS},
    {0}};

static bool is_list(enum kind kind)
{
    return kind >= TEXTS;
}

static bool fits(const cJSON *item, enum kind kind)
{
    const double number = cJSON_IsNumber(item) ? item->valuedouble : NAN;
    switch (kind) {
    case NAME:
        return cJSON_IsString(item) && item->valuestring[0];
    case TEXT:
    case TEXTS:
        return cJSON_IsString(item);
    case COUNT:
    case COUNTS:
        return number >= 0 && number <= 0x1p53 && number == floor(number);
    case RATE:
    case RATES:
        return number >= RATE_LEAST && number <= RATE_MOST;
    default:
        return cJSON_IsObject(item);
    }
}

static enum status check_members(const cJSON *object, const struct rule *rules);

/* A failure's text starts with the rest of the path to the member, which the callers add to. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the rules
static enum status check_item(const cJSON *item, const struct rule *rule)
{
    static const char *const wanted[] = {[TEXT] = "a string",
                                         [TEXTS] = "a string",
                                         [NAME] = "a string that is not empty",
                                         [COUNT] = "a whole number from 0",
                                         [COUNTS] = "a whole number from 0",
                                         [RATE] = "a number from 1e-30 to 1e30",
                                         [RATES] = "a number from 1e-30 to 1e30",
                                         [OBJECT] = "an object",
                                         [OBJECTS] = "an object"};
    if (!fits(item, rule->kind))
        return FAIL(STATUS_USAGE, " must be %s", wanted[rule->kind]);
    if (rule->words && text_index(rule->words, item->valuestring) < 0) {
        char choices[128];
        text_join(choices, sizeof choices, rule->words, ", ");
        return FAIL(STATUS_USAGE, " must be one of %s", choices);
    }
    if (rule->inside && check_members(item, rule->inside) != STATUS_OK)
        return FAIL(STATUS_USAGE, ".%s", failure_text());
    return STATUS_OK;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the rules
static enum status check_members(const cJSON *object, const struct rule *rules)
{
    for (const struct rule *rule = rules; rule->key; rule++) {
        const cJSON *member = json_member(object, rule->key), *item = NULL;
        if (!member && rule->required)
            return FAIL(STATUS_USAGE, "%s is missing", rule->key);
        if (!member || (cJSON_IsNull(member) && !rule->required))
            continue;
        if (!is_list(rule->kind)) {
            if (check_item(member, rule) != STATUS_OK)
                return FAIL(STATUS_USAGE, "%s%s", rule->key, failure_text());
            continue;
        }
        if (!cJSON_IsArray(member))
            return FAIL(STATUS_USAGE, "%s must be a list", rule->key);
        int position = 0;
        cJSON_ArrayForEach (item, member) {
            if (check_item(item, rule) != STATUS_OK)
                return FAIL(STATUS_USAGE, "%s[%d]%s", rule->key, position, failure_text());
            position++;
        }
    }
    return STATUS_OK;
}

static enum status check_result(const cJSON *result, const struct json_index *by_id)
{
    if (json_index_find(by_id, json_text(result, "id")) != result)
        return FAIL(STATUS_USAGE, "id is that of an earlier result: %s", json_text(result, "id"));
    if (!json_is(result, "status", "ok"))
        return STATUS_OK;
    TRY(check_members(result, measured_rules));
    return json_member(result, "samples")->child ? STATUS_OK
                                                 : FAIL(STATUS_USAGE, "samples is empty");
}

enum status report_check(const char *name, const cJSON *report)
{
    const cJSON *version = json_member(report, "schema_version");
    if (!version)
        return FAIL(STATUS_USAGE, "%s is not a gpubench report: it has no schema_version", name);
    if (!fits(version, COUNT) || version->valuedouble < 1)
        return FAIL(STATUS_USAGE, "%s: schema_version must be a whole number from 1", name);
    if (version->valuedouble > SCHEMA_VERSION)
        return FAIL(STATUS_USAGE,
                    "%s has schema_version %.0f, and this gpubench reads up to %d: use a newer "
                    "gpubench",
                    name, version->valuedouble, SCHEMA_VERSION);
    if (!json_member(report, "results"))
        return FAIL(STATUS_USAGE, "%s is not a gpubench report: it has no results", name);
    if (check_members(report, report_rules) != STATUS_OK)
        return FAIL(STATUS_USAGE, "%s: %s", name, failure_text());

    const cJSON *result = json_member(report, "results")->child;
    struct json_index by_id = json_index_make(json_member(report, "results"), "id");
    int position = 0;
    for (; result && check_result(result, &by_id) == STATUS_OK; result = result->next)
        position++;
    json_index_free(&by_id);
    return result ? FAIL(STATUS_USAGE, "%s: results[%d].%s", name, position, failure_text())
                  : STATUS_OK;
}

// NOLINTNEXTLINE(misc-no-recursion): at most JSON_DEPTH_MAX deep
static void make_harmless(cJSON *item)
{
    if (item->string)
        text_make_one_line(item->string);
    if (cJSON_IsString(item) && item->string && strcmp(item->string, "reason") == 0)
        text_make_printable(item->valuestring);
    else if (cJSON_IsString(item))
        text_make_one_line(item->valuestring);
    for (cJSON *child = item->child; child; child = child->next)
        make_harmless(child);
}

/* Runs are put in order by this text. A tool that rewrote the file may have given it an offset. */
static void make_time_utc(cJSON *report)
{
    cJSON *run = json_member(report, "run");
    struct tm parts = {0};
    const char *rest = strptime(json_text(run, "when"), "%Y-%m-%d", &parts);
    if (!rest || !*rest || !(rest = strptime(rest + 1, "%H:%M:%S", &parts)))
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
    *report = NULL;
    TRY(json_read_file(path, REPORT_LIMIT_BYTES, report));
    make_harmless(*report);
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
            /* Nobody is going to write to a pipe that merely lies there. */
            status = file_is_special(path)
                         ? FAIL(STATUS_USAGE, "%s is a pipe or a device, not a saved report", path)
                         : take(context, path);
            taken++;
        }
        free(entries[i]);
    }
    free(entries);
    return taken ? status
                 : FAIL(STATUS_USAGE, "the folder %s holds no %sreport (*.json)", folder,
                        count ? "other " : "");
}

enum status report_walk(char *const *paths, int count, const char *except, report_taker *take,
                        void *context)
{
    int others = 0;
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
