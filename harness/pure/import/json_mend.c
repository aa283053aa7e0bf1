#include "pure/import/json_mend.h"

#include <string.h>

#include "shared/base/json_syntax.h"
#include "shared/base/text.h"

/* The length of the word for a number that is not finite, or 0. */
static size_t non_finite_length(const char *at)
{
    static const char *const words[] = {"NaN", "nan", "Infinity", "inf"};
    const size_t sign = *at == '-';
    for (int i = 0; i < COUNT_OF(words); i++)
        if (at[sign] == words[i][0] && text_starts(at + sign, words[i]))
            return sign + strlen(words[i]);
    return 0;
}

/* With its quotes, or up to the end of the text. */
static size_t string_length(const char *start)
{
    const char *at = start + 1;
    while (*at && *at != '"')
        at += *at == '\\' && at[1] ? 2 : 1;
    return (size_t)(at - start) + (*at == '"');
}

char *json_mend(const char *text, bool *cut)
{
    const size_t length = strlen(text);
    char *mended = allocate(length + length / 3 + JSON_DEPTH_MAX + 2, 1), *out = mended;
    char *whole = out; /* up to here no value is unfinished, other than lists and objects */
    char closers[JSON_DEPTH_MAX];
    int depth = 0;
    for (const char *at = text; *at;) {
        size_t taken = non_finite_length(at);
        if (taken) {
            out = stpcpy(out, "null");
            at += taken;
            continue;
        }
        taken = *at == '"' ? string_length(at) : 1;
        out = mempcpy(out, at, taken);
        if (*at == ',') {
            whole = out - 1;
        } else if (*at == '{' || *at == '[') {
            if (depth < JSON_DEPTH_MAX)
                closers[depth] = *at == '{' ? '}' : ']';
            depth++;
            whole = out;
        } else if ((*at == '}' || *at == ']') && depth > 0) {
            depth--;
            whole = out;
        }
        at += taken;
    }
    *cut = depth > 0 && depth <= JSON_DEPTH_MAX;
    if (*cut)
        for (out = whole; depth > 0;)
            *out++ = closers[--depth];
    *out = '\0';
    return mended;
}
