/* An option's text, turned into its field. */
#include <stdlib.h>
#include <string.h>

#include "pure/report/hostlist.h"
#include "rank/options/arguments.h"
#include "shared/base/text.h"

enum { EDGE_MAX = 1 << 28 }; /* keeps every matrix's bytes far below 2^64 */

const char *const *option_words(const struct option_entry *entry)
{
    return entry->find_words ? entry->find_words() : entry->words;
}

static enum status parse_word(const struct option_entry *entry, const char *text, int *index)
{
    char choices[512];
    *index = text_index(option_words(entry), text);
    if (*index >= 0)
        return STATUS_OK;
    text_join(choices, sizeof choices, option_words(entry), ", ");
    return FAIL(STATUS_USAGE, "'%s' is not one of %s", text, choices);
}

static enum status parse_count(const char *text, int most, int *count)
{
    int64_t value = 0;
    TRY(parse_integer(text, 1, most, &value));
    *count = (int)value;
    return STATUS_OK;
}

static enum status parse_index(const char *text, int most, int *index)
{
    int64_t value = 0;
    TRY(parse_integer(text, 0, most, &value));
    *index = (int)value;
    return STATUS_OK;
}

static enum status parse_real(const char *text, int most, double *value)
{
    char *end = NULL;
    *value = strtod(text, &end);
    if (*end || text[strspn(text, "0123456789.eE+-")] || !(*value >= 0 && *value <= most))
        return FAIL(STATUS_USAGE, "'%s' is not a number from 0 to %d", text, most);
    return STATUS_OK;
}

static enum status parse_size(const char *text, struct extent *extent)
{
    TRY(parse_bytes(text, &extent->bytes));
    if (extent->bytes == 0 || extent->bytes % sizeof(float))
        return FAIL(STATUS_USAGE, "'%s' is not a positive multiple of 4 bytes, the size of an f32",
                    text);
    return STATUS_OK;
}

static enum status parse_shape(const char *text, struct extent *extent)
{
    char copy[64], *rest = copy;
    int edges[3] = {0}, count = 0;
    bool good = TEXT_SET(copy, "%s", text);
    for (const char *part; good && (part = strsep(&rest, "xX")); count++)
        good = count < 3 && parse_count(part, EDGE_MAX, &edges[count]) == STATUS_OK;
    if (!good || count == 2)
        return FAIL(STATUS_USAGE, "'%s' is not N or MxNxK with each from 1 to %d", text, EDGE_MAX);
    if (count == 1)
        edges[1] = edges[2] = edges[0];
    extent->shape = (struct shape){.m = edges[0], .n = edges[1], .k = edges[2]};
    return STATUS_OK;
}

/* A plain decimal number, with nothing after it but `suffix`. */
static bool parse_decimal(const char *text, const char *suffix, double most, double *value)
{
    char *end = NULL;
    *value = strtod(text, &end);
    return end != text && end == text + strspn(text, "0123456789.") && strcmp(end, suffix) == 0 &&
           *value <= most;
}

static enum status parse_large_size(const char *text, int least, uint64_t *bytes)
{
    TRY(parse_bytes(text, bytes));
    if (*bytes < (uint64_t)least)
        return FAIL(STATUS_USAGE, "'%s' is under %s; give a unit, as in 20GB", text,
                    format_bytes((uint64_t)least).text);
    return STATUS_OK;
}

static enum status parse_memory_limit(const char *text, int least, struct memory_limit *limit)
{
    double number = 0;
    *limit = (struct memory_limit){0};
    if (strcmp(text, "1") == 0)
        return FAIL(STATUS_USAGE, "'1' could be one byte or the whole GPU; write 100%% or a size");
    if (parse_decimal(text, "", 1, &number))
        limit->fraction = number;
    else if (parse_decimal(text, "%", 100, &number))
        limit->fraction = number / 100;
    else if (parse_decimal(text, "", least - 1, &number))
        return FAIL(STATUS_USAGE, "'%s' is neither a fraction up to 1.0 nor a size with a unit",
                    text);
    else
        return parse_large_size(text, least, &limit->bytes);
    return STATUS_OK;
}

static enum status add_extent(struct extent_list *list, struct extent extent)
{
    for (int i = 0; i < list->count; i++)
        if (memcmp(&list->values[i], &extent, sizeof extent) == 0)
            return STATUS_OK;
    if (list->count == LIST_MAX)
        return FAIL(STATUS_USAGE, "a list holds at most %d values", LIST_MAX);
    list->values[list->count++] = extent;
    return STATUS_OK;
}

/* FIRST..LAST or FIRST..LASTxFACTOR. */
static enum status add_sweep(const char *text, struct extent_list *list)
{
    char first[128];
    if (!TEXT_SET(first, "%s", text))
        return FAIL(STATUS_USAGE, "the range is too long");
    char *last = strstr(first, ".."), *times = strchr(last, 'x');
    struct extent from = {0}, to = {0};
    int64_t factor = 2;
    *last = '\0';
    if (times) {
        *times = '\0';
        TRY(parse_integer(times + 1, 2, INT_MAX, &factor));
    }
    TRY(parse_size(first, &from));
    TRY(parse_size(last + 2, &to));
    if (from.bytes > to.bytes)
        return FAIL(STATUS_USAGE, "'%s' ends below its start", text);
    for (;; from.bytes *= (uint64_t)factor) {
        TRY(add_extent(list, from));
        if (from.bytes > to.bytes / (uint64_t)factor)
            return STATUS_OK;
    }
}

static enum status add_item(const struct option_entry *entry, const char *text, void *field)
{
    if (entry->kind == OPTION_WORDS || entry->kind == OPTION_COUNTS) {
        int value = 0;
        TRY(entry->kind == OPTION_WORDS ? parse_word(entry, text, &value)
                                        : parse_count(text, entry->most, &value));
        list_add(field, value);
        return STATUS_OK;
    }
    if (entry->kind == OPTION_SIZES && strstr(text, ".."))
        return add_sweep(text, field);
    struct extent extent = {0};
    TRY(entry->kind == OPTION_SIZES ? parse_size(text, &extent) : parse_shape(text, &extent));
    return add_extent(field, extent);
}

static enum status parse_list(const struct option_entry *entry, const char *text, void *field)
{
    if (visible_entries(text) > LIST_MAX)
        return FAIL(STATUS_USAGE, "a list holds at most %d values", LIST_MAX);
    *(int *)field = 0; /* both kinds of list start with their count */
    enum status status = STATUS_OK;
    char *copy = duplicate(text), *rest = copy;
    for (char *item; status == STATUS_OK && (item = strsep(&rest, ","));)
        status = add_item(entry, text_trim(item), field);
    free(copy);
    return status;
}

static enum status parse_flag(const char *text, bool *flag)
{
    *flag = strcmp(text, "true") == 0;
    if (!*flag && strcmp(text, "false") != 0)
        return FAIL(STATUS_USAGE, "'%s' is neither true nor false", text);
    return STATUS_OK;
}

static enum status parse_percent(const char *text, double *percent)
{
    if (parse_decimal(text, "", 100, percent) || parse_decimal(text, "%", 100, percent))
        return STATUS_OK;
    return FAIL(STATUS_USAGE, "'%s' is not a percentage from 0 to 100", text);
}

static enum status parse_text(const struct option_entry *entry, const char *text, char *field)
{
    if (!text_format(field, (size_t)entry->most, "%s", text))
        return FAIL(STATUS_USAGE, "the value is longer than %d bytes", entry->most - 1);
    if (entry->kind == OPTION_PATTERN) {
        struct metric *metric = NULL;
        TRY(metric_open(text, &metric));
        metric_close(metric);
        return STATUS_OK;
    }
    if (entry->kind != OPTION_PROSE)
        text_make_one_line(field);
    return STATUS_OK;
}

static enum status parse_hosts(const struct option_entry *entry, const char *text, char *field)
{
    struct words hosts = {0};
    const enum status status = hostlist_expand(text, &hosts);
    words_free(&hosts);
    TRY(status);
    return parse_text(entry, text, field);
}

enum status option_set(const struct option_entry *entry, const char *text, struct options *options)
{
    void *field = (char *)options + entry->offset;
    if (!*text)
        return FAIL(STATUS_USAGE, "the value is empty");
    switch (entry->kind) {
    case OPTION_FLAG:
        return parse_flag(text, field);
    case OPTION_WORD:
        return parse_word(entry, text, field);
    case OPTION_COUNT_OR_AUTO:
        *(int *)field = NP_AUTO;
        return strcmp(text, "auto") == 0 ? STATUS_OK : parse_count(text, entry->most, field);
    case OPTION_COUNT:
        return parse_count(text, entry->most, field);
    case OPTION_INDEX:
        return parse_index(text, entry->most, field);
    case OPTION_REAL:
        return parse_real(text, entry->most, field);
    case OPTION_BYTES:
        return parse_large_size(text, entry->least_bytes, field);
    case OPTION_MEMORY_LIMIT:
        return parse_memory_limit(text, entry->least_bytes, field);
    case OPTION_PERCENT:
        return parse_percent(text, field);
    case OPTION_SECONDS:
        return parse_seconds(text, field);
    case OPTION_PATH:
        if (!text_format(field, PATH_MAX, "%s", text))
            return FAIL(STATUS_USAGE, "the path is too long");
        return STATUS_OK;
    case OPTION_TEXT:
    case OPTION_PROSE:
    case OPTION_PATTERN:
        return parse_text(entry, text, field);
    case OPTION_HOSTS:
        return parse_hosts(entry, text, field);
    case OPTION_LABEL:
        return labels_add(field, text);
    case OPTION_DEVICES:
        return visible_expand(text, field, VISIBLE_TEXT_MAX);
    default:
        return parse_list(entry, text, field);
    }
}
