#include "shared/program/metric.h"

#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "shared/base/text.h"

/* A report's rates must stay between 1e-30 and 1e30, also when they are added up or inverted. */
#define LEAST_VALUE 1e-24
#define MOST_VALUE 1e24

struct metric {
    pcre2_code *code;
    pcre2_match_data *data;
    uint32_t shortest_match;
};

enum status metric_open(const char *pattern, struct metric **metric)
{
    int error = 0;
    PCRE2_SIZE offset = 0;
    uint32_t groups = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &error, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR why[160];
        pcre2_get_error_message(error, why, sizeof why);
        return FAIL(STATUS_USAGE, "'%s' is not a regular expression: %s", pattern, (char *)why);
    }
    pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &groups);
    if (groups == 0) {
        pcre2_code_free(code);
        return FAIL(STATUS_USAGE,
                    "'%s' has no group; put the number in parentheses, as in '([0-9.]+) img/s'",
                    pattern);
    }
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    *metric = allocate(1, sizeof **metric);
    (*metric)->code = code;
    (*metric)->data = allocated(pcre2_match_data_create_from_pattern(code, NULL));
    pcre2_pattern_info(code, PCRE2_INFO_MINLENGTH, &(*metric)->shortest_match);
    return STATUS_OK;
}

void metric_close(struct metric *metric)
{
    pcre2_match_data_free(metric->data);
    pcre2_code_free(metric->code);
    free(metric);
}

/* The line's characters around one place in it. Beyond its ends there are blanks. */
struct place_in_line {
    const char *line;
    size_t length, at;
};

static bool is_one_of(struct place_in_line place, int distance, const char *characters)
{
    const size_t at = place.at + (size_t)distance; /* before the line, this wraps around */
    return at < place.length && place.line[at] && strchr(characters, place.line[at]);
}

#define DIGITS "0123456789"
#define SEPARATORS ".,_':"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* "[0-9.]+" takes 234.5 from "1,234.5", 06 from "1e+06", and 5 from "-5". */
static bool number_starts_earlier(struct place_in_line start)
{
    const int sign = is_one_of(start, -1, "+-");
    if (is_one_of(start, -1, DIGITS) ||
        (is_one_of(start, -1, "-") && !is_one_of(start, -2, LETTERS DIGITS)))
        return true;
    return (is_one_of(start, -1, SEPARATORS) && is_one_of(start, -2, DIGITS)) ||
           (is_one_of(start, -1 - sign, "eE") && is_one_of(start, -2 - sign, DIGITS));
}

static bool number_ends_later(struct place_in_line end)
{
    const int sign = is_one_of(end, 1, "+-");
    if (is_one_of(end, 0, "kKMG") && !is_one_of(end, 1, LETTERS)) /* as in "1.5k img/s" */
        return true;
    return is_one_of(end, 0, DIGITS) ||
           (is_one_of(end, 0, SEPARATORS) && is_one_of(end, 1, DIGITS)) ||
           (is_one_of(end, 0, "eE") && is_one_of(end, 1 + sign, DIGITS));
}

/* `ends` are those of the whole match, and then of the group. Where the pattern itself says what
 * stands next to the group, it is right. */
static struct metric_match take_group(const char *line, size_t length, const PCRE2_SIZE *ends)
{
    const struct place_in_line start = {.line = line, .length = length, .at = ends[2]};
    const struct place_in_line end = {.line = line, .length = length, .at = ends[3]};
    struct metric_match match = {.found = true};
    match.partial = !TEXT_SET(match.text, "%.*s", (int)(end.at - start.at), line + start.at) ||
                    (start.at == ends[0] && number_starts_earlier(start)) ||
                    (end.at == ends[1] && number_ends_later(end));
    return match;
}

void metric_search(struct metric *metric, const char *line, size_t length, size_t from,
                   struct metric_match *match)
{
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(metric->data);
    for (size_t at = 0; at + metric->shortest_match <= length;) {
        const int groups = pcre2_match(metric->code, (PCRE2_SPTR)line, length, at, PCRE2_NOTEMPTY,
                                       metric->data, NULL);
        if (groups < 0)
            return;
        if (groups > 1 && ends[2] != PCRE2_UNSET && ends[2] >= from)
            *match = take_group(line, length, ends);
        at = ends[1];
    }
}

/* Takes the commas out of "1,234,567.8". Any others stay, and then it is not a number. */
static void drop_thousands_separators(char *text)
{
    size_t digits = strspn(text, DIGITS);
    if (digits < 1 || digits > 3 || text[0] == '0')
        return;
    for (char *comma = text + digits; *comma == ',' && strspn(comma + 1, DIGITS) == 3; comma += 3)
        memmove(comma, comma + 1, strlen(comma));
}

enum status metric_value(const struct metric_match *match, double *value)
{
    if (!match->found)
        return FAIL(STATUS_USAGE, "no line of the output matches --metric");
    char copy[sizeof match->text], *end = NULL;
    TEXT_SET(copy, "%s", match->text);
    char *number = text_trim(copy);
    drop_thousands_separators(number);
    *value = strtod(number, &end);
    if (end == number || *end || number[strspn(number, DIGITS ".eE+-")])
        return FAIL(STATUS_USAGE, "--metric took '%s', which is not a number", match->text);
    if (match->partial)
        return FAIL(STATUS_USAGE,
                    "--metric took '%s', which is only a part of the number; its group must "
                    "take all of it",
                    match->text);
    if (*value < LEAST_VALUE || *value > MOST_VALUE)
        return FAIL(STATUS_USAGE, "--metric took '%s', and a rate or a time must be from %g to %g",
                    match->text, LEAST_VALUE, MOST_VALUE);
    return STATUS_OK;
}
