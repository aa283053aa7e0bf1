#include "report/describe.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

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
