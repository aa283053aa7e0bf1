#include "pure/judge/accept/criteria.h"

#include <math.h>
#include <string.h>

#include "pure/report/describe.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

#define CRITERIA_LIMIT_BYTES MIB
enum { KEYS_MAX = 16 };

const char *const tolerable_causes[] = {"slow",        "below-floor", "throttled",   "decay",
                                        "narrow-pcie", "gpu-count",   "nvlink-down", "port-count",
                                        "port-rate",   "port-lost",   "counter",     "xid",
                                        "version",     "sockets",     NULL};
static const char *const version_names[] = {"driver", "cuda", "cublaslt", "nccl", "gpubench", NULL};

/* A NAME is compared with what a machine reports. Checking it also tidies it. */
enum kind { TEXT, NAME, COUNT, RATE, PERCENT, SIZE, OBJECT };
enum number { ONE, ONE_OR_MORE, LIST };

/* Lists of keys end with one that has no name. */
struct key {
    const char *name;
    enum kind kind;
    enum number number;
    bool required;
    const char *const *words; /* that a text may be; with `each`, an object's keys */
    const struct key *inside, *each;
};

static const struct key floor_keys[] = {{"test", TEXT, .required = true, .words = test_names + 1},
                                        {"min", RATE, .required = true},
                                        {"unit", TEXT},
                                        {"model", NAME},
                                        {"gpus", COUNT},
                                        {"dtype", TEXT, .words = dtype_names},
                                        {"size", SIZE},
                                        {"comment", TEXT},
                                        {0}};

static const struct key top_keys[] = {
    {"schema_version", COUNT},
    {"comment", TEXT},
    {"model", NAME, ONE_OR_MORE},
    {"gpus_per_node", COUNT, ONE_OR_MORE},
    {"ports_per_node", COUNT, ONE_OR_MORE},
    {"versions", OBJECT, .words = version_names,
     .each = &(const struct key){"", NAME, ONE_OR_MORE}},
    {"outlier_percent", PERCENT},
    {"counters", OBJECT, .words = counter_names, .each = &(const struct key){"", COUNT}},
    {"tolerate", TEXT, LIST, .words = tolerable_causes},
    {"floors", OBJECT, LIST, .inside = floor_keys},
    {0}};

/* Below here a failure's text starts with the rest of the path, which the callers add to. */

/* A near word, or else all of them. */
static struct description hint(const char *const *words, const char *word)
{
    struct description out;
    char all[sizeof out.text];
    text_join(all, sizeof all, words, ", ");
    TEXT_SET(out.text, "%s", text_suggest(words, word, "\"", "\"").text);
    if (!out.text[0])
        TEXT_SET(out.text, "; the choices are %s", all);
    return out;
}

/* A name pasted from a web page looks right and would match no node, so no-break spaces become
 * blanks, and blanks at its ends go. */
static void tidy_name(char *name)
{
    for (char *at = name; (at = strstr(at, "\xc2\xa0"));) {
        *at = ' ';
        memmove(at + 1, at + 2, strlen(at + 2) + 1);
    }
    const char *start = text_trim(name);
    memmove(name, start, strlen(start) + 1);
}

static enum status check_scalar(const cJSON *item, const struct key *key)
{
    const double number = cJSON_IsNumber(item) ? item->valuedouble : NAN;
    const bool whole = number >= 0 && number == floor(number);
    const char *text = cJSON_GetStringValue(item);
    uint64_t bytes = 0;
    switch (key->kind) {
    case COUNT:
        return whole && number <= 1e9
                   ? STATUS_OK
                   : FAIL(STATUS_USAGE, " must be a whole number from 0 to 1e9, without quotes");
    case RATE:
        return number > 0 && isfinite(number)
                   ? STATUS_OK
                   : FAIL(STATUS_USAGE, " must be a number above 0, without quotes or a unit");
    case PERCENT:
        return number >= 1 && number < 100
                   ? STATUS_OK
                   : FAIL(STATUS_USAGE, " must be a percentage from 1 to 99, as in 10");
    case SIZE:
        return (whole && number <= 0x1p53) || (text && parse_bytes(text, &bytes) == STATUS_OK)
                   ? STATUS_OK
                   : FAIL(STATUS_USAGE, " must be a number of bytes, or a size like \"1G\"");
    default:
        if (!text)
            return FAIL(STATUS_USAGE, " must be a string, in double quotes");
        if (key->kind == NAME)
            tidy_name(item->valuestring);
        if (key->words && text_index(key->words, text) < 0)
            return FAIL(STATUS_USAGE, " cannot be \"%.80s\"%s", text, hint(key->words, text).text);
        return STATUS_OK;
    }
}

static enum status check_object(const cJSON *object, const struct key *owner);

// NOLINTNEXTLINE(misc-no-recursion): as deep as the keys
static enum status check_value(const cJSON *value, const struct key *key)
{
    enum status (*const check)(const cJSON *, const struct key *) =
        key->kind == OBJECT ? check_object : check_scalar;
    if (key->number == LIST && !cJSON_IsArray(value))
        return FAIL(STATUS_USAGE, " must be a list, in [ ]");
    if (key->number == ONE || !cJSON_IsArray(value))
        return check(value, key);
    if (key->number == ONE_OR_MORE && !value->child)
        return FAIL(STATUS_USAGE, " is an empty list, which no node could meet");
    int position = 0;
    for (const cJSON *item = value->child; item; item = item->next, position++)
        if (check(item, key) != STATUS_OK)
            return FAIL(STATUS_USAGE, "[%d]%s", position, failure_text());
    return STATUS_OK;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the keys
static enum status check_object(const cJSON *object, const struct key *owner)
{
    const char *listed[KEYS_MAX + 1] = {0};
    for (int i = 0; owner->inside && owner->inside[i].name; i++)
        listed[i] = owner->inside[i].name;
    const char *const *names = owner->inside ? listed : owner->words;
    if (!cJSON_IsObject(object))
        return FAIL(STATUS_USAGE, " must be an object, in { }");
    for (const cJSON *value = object->child; value; value = value->next) {
        const int index = text_index(names, value->string);
        if (index < 0)
            return FAIL(STATUS_USAGE, " has the unknown key \"%.80s\"%s", value->string,
                        hint(names, value->string).text);
        if (json_member(object, value->string) != value)
            return FAIL(STATUS_USAGE, " has \"%s\" twice", value->string);
        if (check_value(value, owner->inside ? &owner->inside[index] : owner->each) != STATUS_OK)
            return FAIL(STATUS_USAGE, "%s%s%s", owner->name[0] ? "." : ": ", value->string,
                        failure_text());
    }
    for (const struct key *key = owner->inside; key && key->name; key++)
        if (key->required && !json_member(object, key->name))
            return FAIL(STATUS_USAGE, " lacks \"%s\"", key->name);
    return STATUS_OK;
}

enum status criteria_check(const char *name, const cJSON *criteria)
{
    /* First, since a newer file may well have keys that we do not know. */
    const double version = json_number(criteria, "schema_version");
    if (version > CRITERIA_VERSION)
        return FAIL(STATUS_USAGE,
                    "%s has schema_version %g, and this gpubench reads up to %d: use a newer "
                    "gpubench",
                    name, version, CRITERIA_VERSION);
    if (version < 1)
        return FAIL(STATUS_USAGE, "%s: schema_version must be a whole number from 1", name);
    if (json_member(criteria, "results"))
        return FAIL(STATUS_USAGE,
                    "%s is a report, not criteria; make them from it with: gpubench accept "
                    "--write-criteria FILE REPORT",
                    name);
    if (check_object(criteria, &(struct key){"", OBJECT, .inside = top_keys}) != STATUS_OK)
        return FAIL(STATUS_USAGE, "%s%s", name, failure_text());

    const cJSON *rule = NULL;
    int position = 0;
    cJSON_ArrayForEach (rule, json_member(criteria, "floors")) {
        const char *unit = tests[text_index(test_names, json_text(rule, "test"))].unit;
        if (json_member(rule, "unit") && !json_is(rule, "unit", unit))
            return FAIL(STATUS_USAGE, "%s: floors[%d].unit must be \"%s\", which %s is measured in",
                        name, position, unit, json_text(rule, "test"));
        position++;
    }
    return STATUS_OK;
}

enum status criteria_load(const char *path, cJSON **criteria)
{
    *criteria = NULL;
    TRY(json_read_file(path, CRITERIA_LIMIT_BYTES, criteria));
    const enum status status = criteria_check(path, *criteria);
    if (status != STATUS_OK) {
        cJSON_Delete(*criteria);
        *criteria = NULL;
    }
    return status;
}

static const cJSON *first_allowed(const cJSON *allowed)
{
    return cJSON_IsArray(allowed) ? allowed->child : allowed;
}

static const cJSON *next_allowed(const cJSON *allowed, const cJSON *item)
{
    return item == allowed ? NULL : item->next;
}

bool criteria_allow_text(const cJSON *allowed, const char *text)
{
    for (const cJSON *item = first_allowed(allowed); item; item = next_allowed(allowed, item))
        if (strcmp(item->valuestring, text) == 0)
            return true;
    return !allowed;
}

bool criteria_allow_count(const cJSON *allowed, int count)
{
    for (const cJSON *item = first_allowed(allowed); item; item = next_allowed(allowed, item))
        if (item->valueint == count)
            return true;
    return !allowed;
}

void criteria_describe(const cJSON *allowed, char *out, size_t size)
{
    out[0] = '\0';
    for (const cJSON *item = first_allowed(allowed); item; item = next_allowed(allowed, item)) {
        text_append(out, size, "%s", item == first_allowed(allowed) ? "" : " or ");
        if (cJSON_IsString(item))
            text_append(out, size, "%s", item->valuestring);
        else
            text_append(out, size, "%d", item->valueint);
    }
}

bool criteria_tolerate(const cJSON *criteria, const char *cause)
{
    const cJSON *causes = json_member(criteria, "tolerate");
    return causes && criteria_allow_text(causes, cause);
}
