#include "pure/import/nccl_rows.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/import/nccl_kinds.h"
#include "shared/base/text.h"

#define DIGITS "0123456789"

/* Lines have been cleaned, so the blank is their only white space. */
static const char *skip_blanks(const char *at)
{
    while (*at == ' ')
        at++;
    return at;
}

static const char *next_word(const char *at)
{
    return skip_blanks(strchrnul(at, ' '));
}

static bool ends_word(const char *at)
{
    return *at == ' ' || *at == '\0';
}

static bool is_word(const char *at, const char *word)
{
    return text_starts(at, word) && ends_word(at + strlen(word));
}

bool layout_read(const char *headings, struct table_layout *layout)
{
    enum { COLUMNS_MAX = 32 };
    struct table_layout read = {.only_in_place = layout->only_in_place, .check = -1};
    int column = 0;
    for (const char *at = headings; *at; at = next_word(at), column++) {
        if (is_word(at, "time") || is_word(at, "cputime")) {
            read.cpu_time = *at == 'c';
            read.columns = read.halves++ ? column : 0;
            column = 0;
        } else if (read.halves == 1 && (is_word(at, "#wrong") || is_word(at, "error"))) {
            read.check = column;
            read.counts_wrong = *at == '#';
        }
    }
    if (read.halves == 1)
        read.columns = read.check + 1;
    if (read.halves < 1 || read.halves > 2 || read.check < 3 || read.columns <= read.check ||
        read.columns > COLUMNS_MAX)
        return false;
    *layout = read;
    return true;
}

/* Reads 12, 12.50 or 1.6e+07, and gives its end, or NULL. */
static const char *read_number(const char *at, struct printed *number)
{
    char digits[48];
    const char *end = at + strspn(at, DIGITS);
    int power = 0;
    if (end == at)
        return NULL;
    if (*end == '.' && isdigit((unsigned char)end[1])) {
        power = -(int)strspn(end + 1, DIGITS);
        end += 1 - power;
    }
    if (*end == 'e' && (end[1] == '+' || end[1] == '-') && strspn(end + 2, DIGITS) >= 2) {
        power += (end[1] == '-' ? -1 : 1) * (10 * (end[2] - '0') + end[3] - '0');
        end += 4;
    }
    if (end - at >= (int)sizeof digits)
        return NULL;
    memcpy(digits, at, (size_t)(end - at));
    digits[end - at] = '\0';
    *number = (struct printed){strtod(digits, NULL), 0.5 * pow(10, power)};
    return end;
}

/* "#wrong" is printed with %g and "error" with %.0e, so neither is a plain decimal, and whatever
 * follows a 0 is another line's. */
static const char *read_check(const char *at, const struct table_layout *layout,
                              struct nccl_half *half)
{
    struct printed number = {0};
    if (text_starts(at, "N/A"))
        return at + 3;
    half->checked = true;
    if (text_starts(at, "nan") || text_starts(at, "inf"))
        return at + 3;
    const char *end = read_number(at, &number);
    if (!end || (memchr(at, '.', (size_t)(end - at)) && !memchr(at, 'e', (size_t)(end - at))))
        return NULL;
    if (layout->counts_wrong && *at != '0')
        half->wrong = number.value;
    return end;
}

static const char *read_half(const char *at, const struct table_layout *layout,
                             struct nccl_half *half)
{
    struct printed other, *figures[] = {&half->time_us, &half->algbw, &half->busbw};
    *half = (struct nccl_half){.present = true};
    for (int column = 0; column < layout->columns; column++) {
        if (column > 0 && *at != ' ')
            return NULL;
        const char *start = skip_blanks(at);
        if (column == layout->check)
            at = read_check(start, layout, half);
        else
            at = read_number(start, column < COUNT_OF(figures) ? figures[column] : &other);
        if (!at)
            return NULL;
        /* NCCL's lists of ranks are whole numbers. A bandwidth has decimals, unless it is huge. */
        if ((column == 1 || column == 2) && figures[column]->error == 0.5 && at - start < 5)
            return NULL;
    }
    if (half->time_us.value == 0)
        return NULL;
    if (layout->cpu_time)
        half->time_us = (struct printed){0};
    return at;
}

struct piece row_find_half(const char *text, const char *limit, const struct table_layout *layout,
                           struct nccl_half *half)
{
    for (const char *at = skip_blanks(text); *at && (!limit || at < limit); at = next_word(at)) {
        const char *end = isdigit((unsigned char)*at) ? read_half(at, layout, half) : NULL;
        if (end)
            return (struct piece){at, end};
    }
    return (struct piece){0};
}

/* Old tables have no reduction or no root. A time without decimals has five digits or more. */
static const char *read_settings(const char *end, struct nccl_row *row)
{
    const char *at = skip_blanks(end);
    row->root = -1;
    row->op = *end == ' ' ? reduction_at(at) : NULL;
    if (row->op)
        end = at + strlen(row->op);
    else if (*end == ' ' && text_starts(at, "none"))
        end = at + strlen("none");
    if (*end != ' ')
        return end;
    at = skip_blanks(end);
    if (text_starts(at, "-1"))
        return at + 2;
    const size_t length = strspn(at, DIGITS);
    if (length == 0 || length > 4 || at[length] == '.')
        return end;
    row->root = *at == '0' ? 0 : (int)strtol(at, NULL, 10);
    return at + length;
}

struct piece row_find_start(const char *text, struct nccl_row *row)
{
    enum { DIGITS_MAX = 15 };
    for (const char *at = text; *(at += strcspn(at, DIGITS));) {
        const char *size = at;
        at += strspn(at, DIGITS);
        const char *count = skip_blanks(at), *count_end = count + strspn(count, DIGITS);
        if (*count_end != ' ' || count_end == count || at - size > DIGITS_MAX ||
            count_end - count > DIGITS_MAX)
            continue;
        const char *word = skip_blanks(count_end);
        const struct element_type *type = element_type_at(word);
        if (!type)
            continue;
        *row = (struct nccl_row){
            .size = strtoull(size, NULL, 10), .count = strtoull(count, NULL, 10), .type = type};
        return (struct piece){size, read_settings(word + strlen(type->printed), row)};
    }
    return (struct piece){0};
}
