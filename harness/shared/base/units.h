/* Numbers as people type and read them. A parser's failure is STATUS_USAGE. */
#pragma once

#include <stdint.h>

#include "shared/base/status.h"

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* K M G T and KiB MiB GiB TiB are binary; KB MB GB TB are decimal. Zero is accepted. */
enum status parse_bytes(const char *text, uint64_t *bytes);
enum status parse_integer(const char *text, int64_t low, int64_t high, int64_t *value);
/* Seconds, or a number with ms, s, m, h or d. Must be above zero. */
enum status parse_seconds(const char *text, double *seconds);

/* Returned by value, so that it can stand in a printf argument as format_bytes(n).text. */
struct short_text {
    char text[40];
};
struct short_text format_bytes(uint64_t bytes);

static inline uint64_t round_up(uint64_t value, uint64_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

/* Part `index` of a total that is split as evenly as possible. */
static inline uint64_t share_of(uint64_t total, int parts, int index)
{
    return total / (uint64_t)parts + ((uint64_t)index < total % (uint64_t)parts);
}
