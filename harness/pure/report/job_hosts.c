#include "pure/report/job_hosts.h"

#include <stdlib.h>
#include <string.h>

/* Where a report's text seems to have its list. Only parsing shows whether that is so. */
struct span {
    char *start, *open, *close; /* the key "accept", and the brackets; NULL if not found */
};

static struct span find_list(char *text)
{
    struct span span = {.start = strstr(text, "\"accept\":")};
    const char *key = span.start ? strstr(span.start, "\"hosts\":") : NULL;
    span.open = key ? strchr(key, '[') : NULL;
    span.close = span.open ? strchr(span.open, ']') : NULL;
    return span;
}

static cJSON *list_of(const cJSON *report)
{
    return json_member(json_member(report, "accept"), "hosts");
}

/* Parses the text as if the span were an empty list. NULL unless that is the report's list. */
static cJSON *parse_without_list(const char *name, const char *text, struct span span)
{
    const size_t head = (size_t)(span.open + 1 - text), tail = strlen(span.close) + 1;
    char *shorter = allocate(head + tail, 1);
    cJSON *report = NULL;
    memcpy(shorter, text, head);
    memcpy(shorter + head, span.close, tail);
    if (json_parse(name, shorter, &report) == STATUS_OK &&
        (!cJSON_IsArray(list_of(report)) || list_of(report)->child)) {
        cJSON_Delete(report);
        report = NULL;
    }
    free(shorter);
    return report;
}

enum status job_hosts_parse(struct job_hosts *known, const char *name, char *text, cJSON **report)
{
    const struct span span = find_list(text);
    const size_t length = span.close ? (size_t)(span.close + 1 - span.start) : 0;
    const bool repeats = length && known->text && strncmp(known->text, span.start, length) == 0;
    *report = repeats ? parse_without_list(name, text, span) : NULL;
    if (*report) {
        cJSON_ReplaceItemInObjectCaseSensitive(json_member(*report, "accept"), "hosts",
                                               cJSON_CreateArrayReference(known->list->child));
        return STATUS_OK;
    }
    TRY(json_parse(name, text, report));
    free(known->text);
    *known = (struct job_hosts){.list = list_of(*report)};
    if (length && cJSON_IsArray(known->list))
        known->text = allocated(strndup(span.start, length));
    return STATUS_OK;
}
