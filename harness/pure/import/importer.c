#include "pure/import/importer.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "pure/report/foreign.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

void note_unused(struct import *import, struct source source, const char *format, ...)
{
    char why[FAILURE_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    cJSON *entry = json_add_object(import->unused, NULL);
    json_add_text(entry, "path", source.path);
    if (source.line)
        json_add_count(entry, "line", source.line);
    else
        cJSON_AddNullToObject(entry, "line");
    json_add_text(entry, "why", why);
}

void note_used(struct import *import, struct source source, time_t date)
{
    import->runs_used++;
    lookup_number(&import->used, source.path);
    if (date > import->newest_date)
        import->newest_date = date;
}

static void list_once(cJSON *object, const char *key, const char *value)
{
    char list[1024], padded[sizeof list + 8], item[sizeof list + 8];
    const char *known = json_text(object, key);
    TEXT_SET(padded, " | %s | ", known);
    TEXT_SET(item, " | %s | ", value);
    if (strstr(padded, item) || !TEXT_SET(list, "%s%s%s", known, *known ? " | " : "", value))
        return;
    if (json_member(object, key)) {
        text_make_utf8(list);
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, cJSON_CreateString(list));
    } else {
        json_add_text(object, key, list);
    }
}

void note_version(struct import *import, const char *software, const char *version)
{
    if (!*version)
        return;
    cJSON *entry = json_member(import->software, software);
    if (!entry) {
        entry = json_add_object(import->software, software);
        cJSON_AddNullToObject(entry, "version");
        cJSON_AddNullToObject(entry, "path");
    }
    list_once(entry, "version", version);
}

void note_variable(struct import *import, const char *name, const char *value)
{
    enum { VARIABLES_MAX = 256 };
    if (json_member(import->environment, name) ||
        cJSON_GetArraySize(import->environment) < VARIABLES_MAX)
        list_once(import->environment, name, value);
}

void source_write(cJSON *object, struct source source)
{
    char place[PATH_MAX + 16];
    TEXT_SET(place, "%s:%d", source.path, source.line ? source.line : 1);
    json_add_text(object, "source", place);
}

int source_order(struct source a, struct source b)
{
    const int order = strverscmp(a.path, b.path);
    return order ? order : a.line - b.line;
}

void rank_write(cJSON *ranks, int number, int local_number, const char *host, const char *device,
                const char *pci)
{
    cJSON *out = json_add_object(ranks, NULL);
    json_add_count(out, "rank", number);
    json_add_count(out, "local_rank", local_number);
    json_add_text(out, "host", *host ? host : "unknown");
    cJSON *inside = json_add_object(out, "device");
    json_add_text(inside, "name", *device ? device : UNKNOWN_GPU);
    cJSON_AddNullToObject(inside, "uuid");
    json_add_text(inside, "pci", pci);
    cJSON_AddStringToObject(out, "cpus", "");
    cJSON_AddNullToObject(out, "nic");
}

void samples_write(cJSON *result, const double *samples, int count)
{
    json_add_text(result, "status", "ok");
    cJSON_AddNullToObject(result, "reason");
    json_add_figure(result, "value", median(samples, count));
    cJSON *list = cJSON_AddArrayToObject(result, "samples");
    for (int i = 0; i < count; i++)
        json_add_figure(list, NULL, samples[i]);
    json_add_figure(result, "spread", spread(samples, count));
    json_add_count(result, "rounds", count);
    cJSON_AddArrayToObject(result, "per_rank");
}

void no_samples_write(cJSON *result, const char *status, const char *reason)
{
    json_add_text(result, "status", status);
    json_add_text(result, "reason", reason);
    cJSON_AddNullToObject(result, "value");
    cJSON_AddArrayToObject(result, "samples");
    cJSON_AddArrayToObject(result, "per_rank");
    cJSON_AddFalseToObject(result, "validated");
}
