#include "pure/import/log_lines.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { ESCAPE = 0x1b };

/* `at` is after the escape character. */
static const char *skip_escape(const char *at, const char *end)
{
    if (at < end && *at == '(')
        return at + 2 <= end ? at + 2 : end;
    if (at == end || *at != '[')
        return at;
    at++;
    while (at < end && *at >= ' ' && *at < '@')
        at++;
    return at < end ? at + 1 : end;
}

static void clean(const char *at, const char *end, char *out)
{
    while (at < end) {
        const unsigned char byte = (unsigned char)*at++;
        if (byte == ESCAPE) {
            at = skip_escape(at, end);
        } else if (byte == 0xc2 && at < end && (unsigned char)*at == 0xa0) { /* a no-break space */
            *out++ = ' ';
            at++;
        } else {
            *out++ = (char)(byte < ' ' ? ' ' : byte);
        }
    }
    *out = '\0';
}

bool log_lines_next(struct log_lines *lines)
{
    const char *start = lines->next, *stop = start;
    if (start >= lines->end)
        return false;
    lines->number += lines->number == 0 || lines->whole;
    while (stop < lines->end && *stop != '\n' && *stop != '\0')
        stop++;
    lines->whole = stop < lines->end && *stop == '\n';
    lines->too_long = stop - start > IMPORT_LINE_LIMIT_BYTES;
    clean(start, lines->too_long ? start : stop, lines->line);
    lines->next = stop + lines->whole;
    while (!lines->whole && lines->next < lines->end && *lines->next == '\0')
        lines->next++;
    lines->before_hole = !lines->whole && lines->next < lines->end;
    return true;
}

/* A date, a time of day, or seconds with a fraction; but not an IP address. */
static bool is_time(const char *word, const char *end)
{
    int points = 0;
    bool fraction = false;
    for (const char *at = word + 1; at + 2 < end; at++) {
        if (!isdigit((unsigned char)at[-1]) || !isdigit((unsigned char)at[1]))
            continue;
        const bool twice = at + 4 < end && at[3] == *at && isdigit((unsigned char)at[4]);
        if (twice && (*at == ':' || *at == '/'))
            return true;
        if (twice && *at == '-' && at - word >= 4 && strncmp(at - 4, "20", 2) == 0)
            return true;
        points += *at == '.';
        fraction |= *at == '.' && strspn(at + 1, "0123456789") >= 3;
    }
    return fraction && points == 1;
}

struct line_tag line_tag_of(const char *line, const char *end)
{
    struct line_tag tag = {""};
    size_t used = 0;
    for (const char *word = line; word < end && used < sizeof tag.key - 1;) {
        const char *blank = memchr(word, ' ', (size_t)(end - word)), *stop = blank ? blank : end;
        const bool timed = is_time(word, stop);
        for (; word < stop && used < sizeof tag.key - 1; word++)
            if (*word != '#' && !(timed && isdigit((unsigned char)*word)))
                tag.key[used++] = *word;
        word = stop + 1;
    }
    return tag;
}

const char *host_start(const char *line, const char *end)
{
    const char *at = end;
    while (at > line && end - at < HOST_NAME_MAX * 3 &&
           (isalnum((unsigned char)at[-1]) || strchr("-_.", at[-1])))
        at--;
    return at;
}

int number_after(const char *line, const char *word, int otherwise)
{
    const char *at = strstr(line, word);
    if (!at)
        return otherwise;
    at += strlen(word);
    at += strspn(at, ": ");
    const long number = isdigit((unsigned char)*at) ? strtol(at, NULL, 10) : -1;
    return number >= 0 && number <= INT_MAX ? (int)number : otherwise;
}
