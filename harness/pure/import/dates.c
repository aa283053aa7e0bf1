#include "pure/import/dates.h"

#include <ctype.h>
#include <string.h>

#include "shared/base/status.h"

/* '9' in the shape stands for a digit, and '_' for any character. */
static int has_shape(const char *text, const char *shape)
{
    for (; *shape; text++, shape++) {
        const int fits = *shape == '9' ? isdigit((unsigned char)*text) : *text != '\0';
        if (!fits || (*shape != '9' && *shape != '_' && *shape != *text))
            return 0;
    }
    return 1;
}

static const char *read_numeric(const char *text, struct tm *parts)
{
    const char *rest = strptime(text, text[4] == '/' ? "%Y/%m/%d" : "%Y-%m-%d", parts);
    if (!rest || !has_shape(rest, "_99:99"))
        return rest;
    rest = strptime(rest + 1, has_shape(rest, "_99:99:99") ? "%H:%M:%S" : "%H:%M", parts);
    if (rest && (*rest == '.' || *rest == ','))
        rest += 1 + strspn(rest + 1, "0123456789");
    if (!rest)
        return NULL;
    const char *sign = rest + (*rest == ' ');
    const int has_offset = (*sign == '+' || *sign == '-') && has_shape(sign + 1, "99");
    return has_offset || *rest == 'Z' ? strptime(rest, "%z", parts) : rest;
}

static const char *read_worded(const char *text, struct tm *parts)
{
    static const char *const forms[] = {"%a %b %d %H:%M:%S %Y", "%a %b %d %I:%M:%S %p %Z %Y",
                                        "%a %b %d %H:%M:%S %Z %Y", "%a %d %b %Y %I:%M:%S %p %Z",
                                        "%a %d %b %Y %H:%M:%S %Z"};
    for (int i = 0; i < COUNT_OF(forms); i++) {
        *parts = (struct tm){0};
        const char *rest = strptime(text, forms[i], parts);
        if (rest)
            return rest;
    }
    return NULL;
}

time_t date_at(const char *text, const char **end)
{
    enum { FIRST_YEAR = 2000 - 1900 };
    struct tm parts = {0};
    const char *rest = NULL;
    if (has_shape(text, "9999-99-99") || has_shape(text, "9999/99/99"))
        rest = read_numeric(text, &parts);
    else if (has_shape(text, "___ ") && isupper((unsigned char)*text))
        rest = read_worded(text, &parts);
    if (!rest || parts.tm_year < FIRST_YEAR || parts.tm_year >= FIRST_YEAR + 1000)
        return 0;
    const long offset_seconds = parts.tm_gmtoff;
    const int day = parts.tm_mday;
    const time_t date = timegm(&parts) - offset_seconds;
    if (end)
        *end = rest;
    return parts.tm_mday == day ? date : 0; /* timegm makes 30 February a day in March */
}

time_t date_within(const char *text, size_t length)
{
    for (size_t i = 0; i < length && text[i]; i++)
        if (has_shape(text + i, "9999_99_99_99:99"))
            return date_at(text + i, NULL);
    return 0;
}
