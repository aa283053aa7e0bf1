/* report_load spends most of its time in malloc and in five passes over the report. This makes one
 * pass and two allocations, but takes only JSON as gpubench writes it. Anything else, and so every
 * mistake, it leaves to report_load. */
#include "pure/report/quick_report.h"

#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "pure/report/dates.h"
#include "pure/report/first_release.h"
#include "pure/report/saved.h"
#include "shared/base/files.h"
#include "shared/base/json_syntax.h"
#include "shared/base/text.h"

/* A number of up to this many digits, and a power of ten up to it, are exact as doubles. */
enum { EXACT_DIGITS = 15 };
enum { NUMBER_LENGTH_MAX = 40, MEMBERS_MAX = 256 };

struct parser {
    char *at;
    cJSON *next, *end; /* the items that are still free */
};

static void skip_blanks(struct parser *p)
{
    char *at = p->at;
    while (*at == '\t' || *at == '\n' || *at == ' ' || *at == '\r')
        at++;
    p->at = at;
}

static bool take(struct parser *p, char wanted)
{
    skip_blanks(p);
    if (*p->at != wanted)
        return false;
    p->at++;
    return true;
}

static char *end_of_plain_text(char *at)
{
    while (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* From `in` on, the text has an escape or a byte that is not ASCII. It is cleaned as saved.h says.
 */
static bool finish_odd_text(struct parser *p, char *in, cJSON *item)
{
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    char *out = in;
    for (; *in != '"'; in++) {
        const char *escape = *in == '\\' && in[1] ? strchr(escapes, in[1]) : NULL;
        if ((unsigned char)*in < ' ' || (*in == '\\' && !escape))
            return false;
        *out++ = *(escape ? &meanings[escape - escapes] : in);
        in += escape != NULL;
    }
    *out = '\0';
    p->at = in + 1;
    if (item->string && strcmp(item->string, "reason") == 0)
        text_make_printable(item->valuestring);
    else
        text_make_one_line(item->valuestring);
    return true;
}

static bool parse_text(struct parser *p, cJSON *item)
{
    char *end = end_of_plain_text(p->at + 1);
    item->type = cJSON_String;
    item->valuestring = p->at + 1;
    if (*end != '"')
        return finish_odd_text(p, end, item);
    *end = '\0';
    p->at = end + 1;
    return true;
}

/* Appends the digits to *number, and counts them. */
static int take_digits(char **at, uint64_t *number)
{
    int count = 0;
    for (; **at >= '0' && **at <= '9'; ++*at, count++)
        *number = 10 * *number + (uint64_t)(**at - '0');
    return count;
}

static bool parse_number(struct parser *p, cJSON *item)
{
    static const double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    const bool negative = *p->at == '-';
    char *end = p->at + negative;
    uint64_t digits = 0;
    const int whole = take_digits(&end, &digits);
    const bool has_point = *end == '.';
    end += has_point;
    const int decimals = take_digits(&end, &digits);
    if (!whole || (has_point && !decimals))
        return false;
    if (whole + decimals > EXACT_DIGITS || *end == 'e' || *end == 'E')
        item->valuedouble = strtod(p->at, &end);
    else
        item->valuedouble = (negative ? -1 : 1) * ((double)digits / powers[decimals]);
    if (end - p->at > NUMBER_LENGTH_MAX || !isfinite(item->valuedouble))
        return false;
    const bool fits = fabs(item->valuedouble) < INT_MAX;
    item->valueint =
        fits ? (int)item->valuedouble : (int)fmax(INT_MIN, fmin(INT_MAX, item->valuedouble));
    item->type = cJSON_Number;
    p->at = end;
    return true;
}

static bool parse_word(struct parser *p, const char *word, int type, cJSON *item)
{
    if (strncmp(p->at, word, strlen(word)) != 0)
        return false;
    p->at += strlen(word);
    item->type = type;
    item->valueint = type == cJSON_True;
    return true;
}

/* `seen` has a bit for each kind of key so far, which spares most keys the search for a repeat. */
static char *parse_key(struct parser *p, const cJSON *object, uint64_t *seen)
{
    if (!take(p, '"'))
        return NULL;
    char *key = p->at, *end = end_of_plain_text(key);
    if (*end != '"')
        return NULL;
    const uint64_t bit = UINT64_C(1) << ((7 * (end - key) + key[0] + 3L * end[-1]) & 63);
    *end = '\0';
    p->at = end + 1;
    for (const cJSON *earlier = *seen & bit ? object->child : NULL; earlier;
         earlier = earlier->next)
        if (strcmp(earlier->string, key) == 0)
            return NULL;
    *seen |= bit;
    return take(p, ':') ? key : NULL;
}

static bool parse_value(struct parser *p, cJSON *item, int depth);

// NOLINTNEXTLINE(misc-no-recursion): at most JSON_DEPTH_MAX deep
static bool parse_items(struct parser *p, cJSON *parent, int depth)
{
    const bool is_object = *p->at++ == '{';
    const char closer = is_object ? '}' : ']';
    uint64_t seen = 0;
    int members = 0;
    parent->type = is_object ? cJSON_Object : cJSON_Array;
    if (take(p, closer))
        return true;
    do {
        char *key = is_object ? parse_key(p, parent, &seen) : NULL;
        if (p->next == p->end || (is_object && (!key || ++members > MEMBERS_MAX)))
            return false;
        cJSON *item = p->next++, *last = parent->child ? parent->child->prev : NULL;
        *item = (cJSON){.string = key, .prev = last};
        *(last ? &last->next : &parent->child) = item;
        parent->child->prev = item;
        if (!parse_value(p, item, depth))
            return false;
    } while (take(p, ','));
    return take(p, closer);
}

// NOLINTNEXTLINE(misc-no-recursion): at most JSON_DEPTH_MAX deep
static bool parse_value(struct parser *p, cJSON *item, int depth)
{
    skip_blanks(p);
    switch (*p->at) {
    case '{':
    case '[':
        return depth < JSON_DEPTH_MAX && parse_items(p, item, depth + 1);
    case '"':
        return parse_text(p, item);
    case 'n':
        return parse_word(p, "null", cJSON_NULL, item);
    case 't':
        return parse_word(p, "true", cJSON_True, item);
    case 'f':
        return parse_word(p, "false", cJSON_False, item);
    default:
        return parse_number(p, item);
    }
}

/* Every value but the root follows a comma or an opening bracket. */
static size_t most_values(const char *text, size_t length)
{
    unsigned count = 1;
    for (size_t i = 0; i < length; i++)
        count += (text[i] == ',') | (text[i] == '[') | (text[i] == '{');
    return count;
}

static bool parse(struct quick_report *report, size_t length)
{
    const size_t room = most_values(report->text, length);
    report->root = room <= JSON_VALUES_MAX ? malloc(room * sizeof(cJSON)) : NULL;
    if (!report->root)
        return false;
    struct parser p = {.at = report->text, .next = report->root + 1, .end = report->root + room};
    *report->root = (cJSON){0};
    const bool parsed = parse_value(&p, report->root, 0);
    skip_blanks(&p);
    report->count = (size_t)(p.next - report->root);
    return parsed && p.at == report->text + length;
}

enum status quick_report_load(const char *path, struct quick_report *report)
{
    size_t length = 0;
    *report = (struct quick_report){0};
    TRY(file_read(path, REPORT_LIMIT_BYTES, &report->text, &length));
    if (parse(report, length) &&
        date_is_as_written(json_text(json_member(report->root, "run"), "when")) &&
        report_check(path, report->root) == STATUS_OK) {
        first_release_add_members(report->root);
        return STATUS_OK;
    }
    free(report->root);
    free(report->text);
    *report = (struct quick_report){0};
    return report_load(path, &report->root);
}

void quick_report_drop(const struct quick_report *report, cJSON *object, const char *key)
{
    if (report->text)
        cJSON_DetachItemFromObjectCaseSensitive(object, key);
    else
        cJSON_DeleteItemFromObjectCaseSensitive(object, key);
}

/* first_release_add_members puts its items at the ends of their lists, so that deleting the first
 * of a list deletes them all. */
static void delete_if_added(const struct quick_report *report, cJSON *item)
{
    if (item && (uintptr_t)item - (uintptr_t)report->root >= report->count * sizeof(cJSON))
        cJSON_Delete(item);
}

void quick_report_free(struct quick_report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        delete_if_added(report, report->root[i].child);
        delete_if_added(report, report->root[i].next);
    }
    if (report->text)
        free(report->root);
    else
        cJSON_Delete(report->root);
    free(report->text);
    *report = (struct quick_report){0};
}
