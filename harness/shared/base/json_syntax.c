#include "shared/base/json_syntax.h"

#include <cjson/cJSON.h>
#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/text.h"

enum { NUMBER_CHARACTERS_MAX = 63 }; /* cJSON reads no more */

struct key {
    const char *start; /* at its opening quote */
    size_t length;     /* with its quotes */
    cJSON *decoded;    /* only if it has an escape */
};

struct scanner {
    const char *name, *text, *at;
    int values;
    struct key *keys; /* of the objects that are open */
    size_t key_count, key_room;
};

static enum status refuse(const struct scanner *s, const char *what)
{
    int line = 1, column = 1;
    for (const char *c = s->text; c < s->at; c++) {
        if (*c == '\n') {
            line++;
            column = 1;
        } else if ((*c & 0xc0) != 0x80) { /* not the continuation of a UTF-8 character */
            column++;
        }
    }
    return FAIL(STATUS_USAGE, "%s:%d:%d: %s", s->name, line, column, what);
}

/* Names the common mistakes; otherwise says what should have come. */
static enum status unexpected(const struct scanner *s, const char *expected)
{
    static const char *const mistakes[][2] = {
        {"//", "JSON has no comments"},
        {"/*", "JSON has no comments"},
        {"#", "JSON has no comments"},
        {"'", "JSON takes double quotes, not single ones"},
        {"\xe2\x80\x9c", "JSON takes straight quotes, not curly ones"},
        {"\xe2\x80\x9d", "JSON takes straight quotes, not curly ones"},
        {"\xc2\xa0", "this is a no-break space; JSON takes plain ones"},
        {"<<<<<<<", "a merge conflict was left here"},
        {"version https://git-lfs", "this is a Git LFS pointer; run git lfs pull"},
        {"\x1f\x8b", "the file is compressed; unpack it with gunzip"},
    };
    if (!*s->at)
        return refuse(s, "the JSON ends too early");
    for (int i = 0; i < COUNT_OF(mistakes); i++)
        if (text_starts(s->at, mistakes[i][0]))
            return refuse(s, mistakes[i][1]);
    char what[128];
    TEXT_SET(what, "not valid JSON: expected %s", expected);
    return refuse(s, what);
}

static void skip_blanks(struct scanner *s)
{
    while (*s->at == ' ' || *s->at == '\t' || *s->at == '\n' || *s->at == '\r')
        s->at++;
}

/* The value of \uXXXX, or -1. */
static long code_unit(const char *at)
{
    char digits[5] = "";
    for (int i = 0; i < 4; i++) {
        if (at[0] != '\\' || at[1] != 'u' || !isxdigit((unsigned char)at[2 + i]))
            return -1;
        digits[i] = at[2 + i];
    }
    return strtol(digits, NULL, 16);
}

static bool is_high_surrogate(long unit)
{
    return unit >= 0xd800 && unit <= 0xdbff;
}

static bool is_low_surrogate(long unit)
{
    return unit >= 0xdc00 && unit <= 0xdfff;
}

static enum status scan_escape(struct scanner *s)
{
    if (s->at[1] && strchr("\"\\/bfnrt", s->at[1])) {
        s->at += 2;
        return STATUS_OK;
    }
    const long unit = code_unit(s->at);
    if (unit < 0)
        return refuse(s, "not an escape that JSON has; write a backslash as \\\\");
    const bool paired = is_high_surrogate(unit) && is_low_surrogate(code_unit(s->at + 6));
    const bool surrogate = is_high_surrogate(unit) || is_low_surrogate(unit);
    if (unit == 0 || (surrogate && !paired))
        return refuse(s, "this escape is not a character that text can hold");
    s->at += paired ? 12 : 6;
    return STATUS_OK;
}

static enum status scan_string(struct scanner *s)
{
    for (s->at++; *s->at != '"';) {
        if (*s->at == '\\')
            TRY(scan_escape(s));
        else if (!*s->at)
            return unexpected(s, "a quote");
        else if (*s->at == '\n')
            return refuse(s, "the line ends inside a string; is a quote missing?");
        else
            s->at++;
    }
    s->at++;
    return STATUS_OK;
}

static bool skip_digits(const char **at)
{
    const char *start = *at;
    while (**at >= '0' && **at <= '9')
        ++*at;
    return *at > start;
}

static enum status scan_number(struct scanner *s)
{
    const char *end = s->at + (*s->at == '-');
    bool good = skip_digits(&end), exponent = false;
    if (good && *end == '.') {
        end++;
        good = skip_digits(&end);
    }
    if (good && (*end == 'e' || *end == 'E')) {
        end += 1 + (end[1] == '+' || end[1] == '-');
        good = exponent = skip_digits(&end);
    }
    if (!good || isalpha((unsigned char)*end) || *end == '%' || *end == '.')
        return refuse(s, "not a number; one with a unit needs quotes, as in \"64M\"");
    if (end - s->at > NUMBER_CHARACTERS_MAX || (exponent && !isfinite(strtod(s->at, NULL))))
        return refuse(s, "the number is too long or too large");
    s->at = end;
    return STATUS_OK;
}

static enum status scan_key(struct scanner *s)
{
    const char *start = s->at;
    if (*s->at != '"')
        return unexpected(s, "a key in double quotes");
    TRY(scan_string(s));
    if (s->key_count == s->key_room) {
        s->key_room = 2 * s->key_room + 64;
        s->keys = reallocate(s->keys, s->key_room, sizeof *s->keys);
    }
    const size_t length = (size_t)(s->at - start);
    s->keys[s->key_count++] = (struct key){
        .start = start,
        .length = length,
        .decoded = memchr(start, '\\', length) ? cJSON_ParseWithLength(start, length) : NULL};
    skip_blanks(s);
    if (*s->at != ':')
        return unexpected(s, "a colon");
    s->at++;
    return STATUS_OK;
}

static const char *name_of(const struct key *key, size_t *length)
{
    *length = key->decoded ? strlen(key->decoded->valuestring) : key->length - 2;
    return key->decoded ? key->decoded->valuestring : key->start + 1;
}

static int compare_names(const struct key *a, const struct key *b)
{
    size_t x = 0, y = 0;
    const char *first = name_of(a, &x), *second = name_of(b, &y);
    return x != y ? (x > y) - (x < y) : memcmp(first, second, x);
}

static void forget_keys(struct scanner *s, size_t first)
{
    for (; s->key_count > first; s->key_count--)
        if (s->keys[s->key_count - 1].decoded)
            cJSON_Delete(s->keys[s->key_count - 1].decoded);
}

static int by_name(const void *first, const void *second)
{
    const struct key *a = first, *b = second;
    const int order = compare_names(a, b);
    return order ? order : (a->start > b->start) - (a->start < b->start);
}

/* With a repeated key, the meaning would depend on the order. */
static enum status close_keys(struct scanner *s, size_t first)
{
    if (s->key_count - first > 1)
        qsort(s->keys + first, s->key_count - first, sizeof *s->keys, by_name);
    for (size_t i = first + 1; i < s->key_count; i++) {
        const struct key *key = &s->keys[i];
        if (compare_names(key - 1, key) != 0)
            continue;
        char what[128];
        TEXT_SET(what, "%.*s is given twice", key->length < 80 ? (int)key->length : 80, key->start);
        s->at = key->start;
        return refuse(s, what);
    }
    forget_keys(s, first);
    return STATUS_OK;
}

static enum status scan_value(struct scanner *s, int depth);

// NOLINTNEXTLINE(misc-no-recursion): at most JSON_DEPTH_MAX deep
static enum status scan_items(struct scanner *s, int depth)
{
    const char closer = *s->at++ == '{' ? '}' : ']';
    const size_t first_key = s->key_count;
    for (skip_blanks(s); *s->at != closer;) {
        if (closer == '}')
            TRY(scan_key(s));
        TRY(scan_value(s, depth));
        skip_blanks(s);
        if (*s->at == closer)
            break;
        if (*s->at != ',')
            return unexpected(s, closer == '}' ? "a comma or }" : "a comma or ]");
        const char *comma = s->at++;
        skip_blanks(s);
        if (*s->at == closer) {
            s->at = comma;
            return refuse(s, "JSON allows no comma after the last item");
        }
    }
    s->at++;
    return close_keys(s, first_key);
}

// NOLINTNEXTLINE(misc-no-recursion): at most JSON_DEPTH_MAX deep
static enum status scan_value(struct scanner *s, int depth)
{
    static const char *const words[] = {"null", "true", "false"};
    skip_blanks(s);
    const bool opens = *s->at == '{' || *s->at == '[', too_many = ++s->values > JSON_VALUES_MAX;
    if (too_many || (opens && depth == JSON_DEPTH_MAX)) {
        char what[64];
        TEXT_SET(what, "beyond the limit of %d %s", too_many ? JSON_VALUES_MAX : JSON_DEPTH_MAX,
                 too_many ? "values" : "levels of nesting");
        return refuse(s, what);
    }
    if (opens)
        return scan_items(s, depth + 1);
    if (*s->at == '"')
        return scan_string(s);
    if (*s->at == '-' || isdigit((unsigned char)*s->at))
        return scan_number(s);
    for (int i = 0; i < COUNT_OF(words); i++) {
        if (text_starts(s->at, words[i])) {
            s->at += strlen(words[i]);
            return STATUS_OK;
        }
    }
    return unexpected(s, "a number, text in double quotes, true, false, null, [ or {");
}

enum status json_check_syntax(const char *name, const char *text)
{
    struct scanner s = {.name = name, .text = text, .at = text};
    enum status status = scan_value(&s, 0);
    forget_keys(&s, 0);
    free(s.keys);
    TRY(status);
    skip_blanks(&s);
    return *s.at ? unexpected(&s, "the end of the file") : STATUS_OK;
}
