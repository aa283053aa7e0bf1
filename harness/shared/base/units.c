#include "shared/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "shared/base/text.h"

struct unit {
    const char *name;
    double scale;
};

/* Reads a decimal number and one of the units. strtod alone would take "nan" and "0x10" too. */
static bool parse_scaled(const char *text, const struct unit *units, double *value)
{
    char *end = NULL;
    double number = strtod(text, &end);
    size_t length = (size_t)(end - text);
    if (length == 0 || text[0] == '-' || strspn(text, "0123456789.eE+-") < length)
        return false;
    end += strspn(end, " ");
    for (; units->name; units++) {
        if (strcasecmp(end, units->name) == 0) {
            *value = number * units->scale;
            return true;
        }
    }
    return false;
}

enum status parse_bytes(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},       {"B", 1},        {"K", 0x1p10},   {"KiB", 0x1p10}, {"KB", 1e3},
        {"M", 0x1p20}, {"MiB", 0x1p20}, {"MB", 1e6},     {"G", 0x1p30},   {"GiB", 0x1p30},
        {"GB", 1e9},   {"T", 0x1p40},   {"TiB", 0x1p40}, {"TB", 1e12},    {NULL, 0}};
    double value = 0;
    if (!parse_scaled(text, units, &value))
        return FAIL(STATUS_USAGE, "'%s' is not a size; write one like 4096, 64K, 1.5GiB or 2GB",
                    text);
    if (value > 0x1p50)
        return FAIL(STATUS_USAGE, "'%s' is above the largest size, 1024 TiB", text);
    if (fabs(value - round(value)) > 1e-3)
        return FAIL(STATUS_USAGE, "'%s' is not a whole number of bytes", text);
    *bytes = (uint64_t)round(value);
    return STATUS_OK;
}

enum status parse_integer(const char *text, int64_t low, int64_t high, int64_t *value)
{
    char *end = NULL;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || errno || number < low || number > high)
        return FAIL(STATUS_USAGE, "'%s' is not a whole number from %" PRId64 " to %" PRId64, text,
                    low, high);
    *value = number;
    return STATUS_OK;
}

enum status parse_seconds(const char *text, double *seconds)
{
    static const struct unit units[] = {{"", 1},     {"s", 1},    {"ms", 1e-3}, {"m", 60},
                                        {"min", 60}, {"h", 3600}, {"d", 86400}, {NULL, 0}};
    if (!parse_scaled(text, units, seconds) || *seconds < 1e-3 || *seconds > 365 * 86400.0)
        return FAIL(STATUS_USAGE,
                    "'%s' is not a time from 1ms to 365d; write one like 0.5, 200ms, 30s or 2h",
                    text);
    return STATUS_OK;
}

struct short_text format_bytes(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    int unit = 0;
    for (; value >= 1024; unit++)
        value /= 1024;
    struct short_text out;
    TEXT_SET(out.text, "%.4g %s", value, names[unit]);
    return out;
}
