/* Seeded changes that mostly leave JSON well formed, so that they get past the parser. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/status.h"
#include "shared/base/text.h"

static uint64_t mutation_state = 1;

static size_t below(size_t limit)
{
    mutation_state = mutation_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return limit ? (size_t)(mutation_state >> 33) % limit : 0;
}

/* Replaces a few bytes, or a whole value, with something that has upset a parser somewhere. */
static void mutate(char *text, size_t room)
{
    static const char *const pieces[] = {
        "",    "0",  "-1",   "1e308", "1e-320", "99999999999999999999", "2147483648",  "null",
        "[]",  "{}", "\"\"", "true",  "\"",     "\"<script>\\n\"",      "\"\\u0000\"", ",",
        "nan", "x",  "-",    "\xff",  "%s%n",   "\"\xef\xbf\xbf\"",     "0.5",         "\n"};
    char *at = text + below(strlen(text) + 1), *value = strstr(at, ": ");
    size_t cut = below(strnlen(at, 3) + 1);
    if (value && below(4)) {
        at = value + 2;
        cut = strcspn(at, ",}");
    }
    char *rest = duplicate(at + cut);
    text_format(at, room - (size_t)(at - text), "%s%s", pieces[below(COUNT_OF(pieces))], rest);
    free(rest);
}
