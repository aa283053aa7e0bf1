#include "shared/base/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/status.h"

bool text_format(char *out, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(out, size, format, arguments);
    va_end(arguments);
    return length >= 0 && (size_t)length < size;
}

bool text_append(char *out, size_t size, const char *format, ...)
{
    size_t used = strlen(out);
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(out + used, size - used, format, arguments);
    va_end(arguments);
    return length >= 0 && (size_t)length < size - used;
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

const char *text_tail(const char *text, size_t most)
{
    const size_t length = strlen(text);
    return text + (length > most ? length - most : 0);
}

const char *text_plural(long long count)
{
    return count == 1 ? "" : "s";
}

unsigned text_hash(const char *text)
{
    unsigned hash = 2166136261U;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    return hash;
}

int text_index(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return -1;
}

static int least(int a, int b)
{
    return a < b ? a : b;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped with a neighbour, ignoring case. */
static int distance(const char *a, const char *b)
{
    enum { WORD_MAX = 63 };
    const int rows = (int)strnlen(a, WORD_MAX), columns = (int)strnlen(b, WORD_MAX);
    int d[WORD_MAX + 1][WORD_MAX + 1] = {{0}};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                d[i][j] = i + j;
                continue;
            }
            d[i][j] = least(d[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]),
                            least(d[i - 1][j], d[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                d[i][j] = least(d[i][j], d[i - 2][j - 2] + 1);
        }
    }
    return d[rows][columns];
}

struct suggestion text_suggest(const char *const *words, const char *word, const char *before,
                               const char *after)
{
    const int length = (int)strnlen(word, INT_MAX - 1);
    struct suggestion out = {.text = ""};
    int nearest = (length + 1) / 3 + 1; /* one typo in three letters is still near */
    for (; *words; words++) {
        const int d = length >= 3 && text_starts(*words, word) ? 1 : distance(*words, word);
        /* In a tie, prefer a prefix of the word: for "modes", suggest "mode" and not "model". */
        if (d < nearest || (out.text[0] && d == nearest && text_starts(word, *words))) {
            TEXT_SET(out.text, "; did you mean %s%s%s?", before, *words, after);
            nearest = d;
        }
    }
    return out;
}

void text_join(char *out, size_t size, const char *const *words, const char *separator)
{
    out[0] = '\0';
    for (int i = 0; words[i]; i++)
        text_append(out, size, "%s%s", i ? separator : "", words[i]);
}

void text_list_once(char *list, size_t size, const char *item)
{
    if (!strstr(list, item))
        text_append(list, size, "%s%s", *list ? "," : "", item);
}

void text_append_uuid(char *out, size_t size, const void *bytes)
{
    for (int i = 0; i < 16; i++) {
        const bool follows_dash = i == 4 || i == 6 || i == 8 || i == 10;
        text_append(out, size, "%s%02x", follows_dash ? "-" : "",
                    ((const unsigned char *)bytes)[i]);
    }
}

void text_ranges(char *out, size_t size, const int *numbers, int count)
{
    out[0] = '\0';
    for (int first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && numbers[last + 1] == numbers[last] + 1)
            last++;
        text_append(out, size, "%s%d", first ? "," : "", numbers[first]);
        if (last > first)
            text_append(out, size, "-%d", numbers[last]);
    }
}

/* How many bytes the character at s should have, or 0 if none begins so. */
static int announced_length(const unsigned char *s)
{
    if (s[0] < 0x80)
        return 1;
    if (s[0] < 0xc2 || s[0] > 0xf4)
        return 0;
    const bool overlong = (s[0] == 0xe0 && s[1] < 0xa0) || (s[0] == 0xf0 && s[1] < 0x90);
    const bool surrogate = s[0] == 0xed && s[1] > 0x9f;
    const bool beyond_unicode = s[0] == 0xf4 && s[1] > 0x8f;
    if (overlong || surrogate || beyond_unicode)
        return 0;
    if (s[0] < 0xe0)
        return 2;
    return s[0] < 0xf0 ? 3 : 4;
}

/* How many of them it has; at least 1. */
static int present_length(const unsigned char *s)
{
    int length = 1;
    while (length < announced_length(s) && (s[length] & 0xc0) == 0x80)
        length++;
    return length;
}

/* The length of the well-formed UTF-8 sequence at s, or 0. */
static int sequence_length(const unsigned char *s)
{
    const int length = announced_length(s);
    return length == 1 || present_length(s) == length ? length : 0;
}

char *text_from_bytes(const char *bytes, size_t length)
{
    static const char replacement[] = "\xef\xbf\xbd";
    unsigned char *in = memcpy(allocate(length + 1, 1), bytes, length);
    char *text = allocate(length * strlen(replacement) + 1, 1), *out = text;
    for (size_t at = 0; at < length; at += (size_t)present_length(in + at)) {
        const size_t whole = in[at] ? (size_t)sequence_length(in + at) : 0;
        out = whole ? mempcpy(out, in + at, whole) : stpcpy(out, replacement);
    }
    free(in);
    return text;
}

void text_make_utf8(char *text)
{
    while (*text) {
        int length = sequence_length((const unsigned char *)text);
        if (length == 0)
            *text = '?';
        text += length ? length : 1;
    }
}

static unsigned code_point(const unsigned char *s, int length)
{
    unsigned point = length == 1 ? s[0] : s[0] & 0x7fU >> length;
    for (int i = 1; i < length; i++)
        point = point << 6 | (s[i] & 0x3fU);
    return point;
}

static bool disturbs_display(unsigned point)
{
    static const unsigned ranges[][2] = {
        {0x00, 0x09},     {0x0b, 0x1f},     {0x7f, 0x9f}, /* controls, but for the line feed */
        {0x2028, 0x2029},                                 /* line and paragraph separators */
        {0x061c, 0x061c}, {0x200e, 0x200f},               /* marks of direction */
        {0x202a, 0x202e}, {0x2066, 0x2069},               /* embeddings, overrides and isolates */
    };
    for (int i = 0; i < COUNT_OF(ranges); i++)
        if (point >= ranges[i][0] && point <= ranges[i][1])
            return true;
    return false;
}

void text_make_printable(char *text)
{
    text_make_utf8(text);
    for (unsigned char *s = (unsigned char *)text; *s;) {
        const int length = sequence_length(s);
        if (disturbs_display(code_point(s, length)))
            memset(s, '?', (size_t)length);
        s += length;
    }
}

void text_make_one_line(char *text)
{
    text_make_printable(text);
    while ((text = strchr(text, '\n')))
        *text = ' ';
}
