#include "pure/report/hostlist.h"

#include <stdlib.h>
#include <string.h>

#include "pure/report/format.h"
#include "shared/base/text.h"

enum { NAME_BYTES = 256, DIGITS_MAX = 9 };
#define SEPARATORS ", \t\r\n"

struct numbers {
    long first, last;
    int width; /* they are padded with zeros to this */
};

static bool take_number(const char **at, long *number)
{
    const size_t digits = strspn(*at, "0123456789");
    if (digits == 0 || digits > DIGITS_MAX)
        return false;
    *number = strtol(*at, NULL, 10);
    *at += digits;
    return true;
}

/* "01-04" or "09", which a comma or the closing bracket follows. */
static bool take_numbers(const char **at, struct numbers *numbers)
{
    numbers->width = (int)strspn(*at, "0123456789");
    if (!take_number(at, &numbers->first))
        return false;
    numbers->last = numbers->first;
    if (**at == '-') {
        ++*at;
        if (!take_number(at, &numbers->last))
            return false;
    }
    return numbers->first <= numbers->last && (**at == ',' || **at == ']');
}

/* Adds the hosts that start with `head` and go on as the pattern `rest` says. */
// NOLINTNEXTLINE(misc-no-recursion): once for each pair of brackets in a name of bounded length
static enum status expand(const char *head, const char *rest, struct words *hosts)
{
    const int plain = (int)strcspn(rest, "[]");
    const char *close = strchr(rest, ']');
    char name[NAME_BYTES];
    if (!TEXT_SET(name, "%s%.*s", head, plain, rest))
        return FAIL(STATUS_USAGE, "a host name is longer than %d bytes", NAME_BYTES - 1);
    if (!rest[plain]) {
        words_add(hosts, name);
        return hosts->count > LANES_MAX
                   ? FAIL(STATUS_USAGE, "the list has more than %d hosts", LANES_MAX)
                   : STATUS_OK;
    }
    const size_t length = strlen(name);
    const char *at = rest + plain;
    do {
        struct numbers numbers;
        if (*at++ == ']' || !close || !take_numbers(&at, &numbers))
            return FAIL(STATUS_USAGE, "'%s' is not a range of hosts, as in gpu[01-04,09]", rest);
        for (long n = numbers.first; n <= numbers.last; n++) {
            text_format(name + length, sizeof name - length, "%0*ld", numbers.width, n);
            TRY(expand(name, close + 1, hosts));
        }
    } while (at < close);
    return STATUS_OK;
}

/* Up to the first separator that is not between brackets. */
static size_t pattern_length(const char *text)
{
    const char *at = text + strcspn(text, SEPARATORS "[");
    while (*at == '[') {
        at = strchrnul(at, ']');
        at += strcspn(at, SEPARATORS "[");
    }
    return (size_t)(at - text);
}

enum status hostlist_expand(const char *text, struct words *hosts)
{
    while (*(text += strspn(text, SEPARATORS))) {
        char *pattern = allocated(strndup(text, pattern_length(text)));
        const enum status status = expand("", pattern, hosts);
        text += strlen(pattern);
        free(pattern);
        TRY(status);
    }
    return STATUS_OK;
}

bool host_is_called(const char *host, const char *given)
{
    return text_starts(host, given) && (host[strlen(given)] == '\0' || host[strlen(given)] == '.');
}
