#include "pure/report/describe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/text.h"

const char *result_label(const cJSON *result)
{
    return json_text(result, *json_text(result, "label") ? "label" : "workload");
}

struct description describe_extras(const cJSON *result)
{
    struct description out = {""};
    const char *part = strstr(json_text(result, "id"), "/streams=");
    while (part && (part = strchr(part + 1, '/'))) {
        const int length = (int)strcspn(part + 1, "/");
        const int key = text_starts(part + 1, "transport=") ? (int)strlen("transport=") : 0;
        TEXT_ADD(out.text, ", %.*s", length - key, part + 1 + key);
    }
    return out;
}

struct description describe_ranks(const cJSON *result)
{
    struct description out;
    const int ranks = json_int(result, "ranks"), gpus = json_int(result, "gpus");
    TEXT_SET(out.text, "%d rank%s", ranks, text_plural(ranks));
    if (gpus && gpus != ranks)
        TEXT_ADD(out.text, " on %d GPU%s", gpus, text_plural(gpus));
    if (json_int(result, "streams") > 1)
        TEXT_ADD(out.text, ", %d streams", json_int(result, "streams"));
    TEXT_ADD(out.text, "%s", describe_extras(result).text);
    return out;
}

struct description describe_setting(const cJSON *result)
{
    struct description out;
    TEXT_SET(out.text, "%s, %s", json_text(result, "mode"), describe_ranks(result).text);
    return out;
}

struct description describe_result(const cJSON *result)
{
    struct description out;
    if (json_int(result, "ranks"))
        TEXT_SET(out.text, "%s, %s", result_label(result), describe_setting(result).text);
    else
        TEXT_SET(out.text, "%s", json_text(result, "id"));
    return out;
}

struct device {
    const char *name, *host, *identity;
};

static int by_device(const void *first, const void *second)
{
    const struct device *a = first, *b = second;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->host, b->host);
    return order ? order : strcmp(a->identity, b->identity);
}

struct description describe_hardware(const cJSON *report)
{
    struct description out = {"the CPU"};
    const cJSON *ranks = json_member(report, "ranks"), *rank = NULL;
    if (!json_is(report, "backend", "cuda"))
        return out;
    struct device *devices = allocate((size_t)cJSON_GetArraySize(ranks), sizeof *devices);
    int count = 0;
    cJSON_ArrayForEach (rank, ranks) {
        const cJSON *device = json_member(rank, "device");
        devices[count++] =
            (struct device){json_text(device, "name"), json_text(rank, "host"),
                            json_text(device, *json_text(device, "uuid") ? "uuid" : "pci")};
    }
    qsort(devices, (size_t)count, sizeof *devices, by_device);
    TEXT_SET(out.text, "%s", count ? "" : "no GPU");
    for (int i = 0, alike = 0; i < count; i++) {
        alike += i == 0 || by_device(&devices[i - 1], &devices[i]) != 0;
        if (i + 1 < count && strcmp(devices[i].name, devices[i + 1].name) == 0)
            continue;
        TEXT_ADD(out.text, "%s%d x %s", out.text[0] ? " + " : "", alike, devices[i].name);
        alike = 0;
    }
    free(devices);
    return out;
}

struct short_text describe_mode(const cJSON *result)
{
    struct short_text out;
    const int percentage = json_int(json_member(result, "mps"), "thread_percentage");
    TEXT_SET(out.text, percentage ? "%.10s %d%%" : "%.10s", json_text(result, "mode"), percentage);
    return out;
}

struct short_text describe_rate(double value, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    int step = unit[0] == 'G' ? 3 : 0;
    if (step)
        unit++;
    else
        unit = text_starts(unit, "tokens") ? "tok/s" : "/s"; /* or the label says it */
    for (; value < 0.9995 && step > 0; step--)
        value *= 1000;
    for (; value >= 9999.5 && step < COUNT_OF(prefixes) - 1; step++)
        value /= 1000;
    const int decimals = (value < 999.95) + (value < 99.995);
    struct short_text out;
    TEXT_SET(out.text, "%.*f %s%s", decimals, value, prefixes[step], unit);
    return out;
}

struct short_text describe_ratio(double ratio)
{
    struct short_text out;
    if (ratio >= 1.995)
        TEXT_SET(out.text, "%.*f times as fast", ratio < 9.95, ratio);
    else if (ratio >= 1)
        TEXT_SET(out.text, "%.0f%% faster", 100 * (ratio - 1));
    else /* "100% slower" would mean that it stood still */
        TEXT_SET(out.text, "%.0f%% slower", fmin(99, 100 * (1 - ratio)));
    return out;
}

struct short_text describe_difference(struct difference difference)
{
    struct short_text out = {"no difference"};
    if (difference.kind == DIFFERENCE_FASTER || difference.kind == DIFFERENCE_SLOWER)
        return describe_ratio(difference.ratio);
    if (difference.kind != DIFFERENCE_NONE)
        TEXT_SET(out.text, "unclear (%+.0f%%, %s)", round(100 * (difference.ratio - 1)) + 0.0,
                 difference.kind == DIFFERENCE_TOO_SHORT ? "run too short" : "within the noise");
    return out;
}
