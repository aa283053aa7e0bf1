/* nvbench's JSON. Since 2022 it has lists of objects with names; before, objects by name. */
#include <endian.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/import/timings.h"
#include "shared/base/files.h"
#include "shared/base/text.h"

/* More launches than this are averaged, in this many equal parts. */
enum { SAMPLES_MAX = 100 };

static const struct measure {
    const char *clock, *tag, *old_name;
} measures[] = {
    {"cold", "nv/cold/time/gpu/mean", "Average GPU Time (Cold)"},
    {"batch", "nv/batch/time/gpu/mean", "Average GPU Time (Batch)"},
    {"cpu", "nv/cpu_only/time/cpu/mean", "nv/cpu_only/time/cpu/mean"},
};

struct file {
    struct import *import;
    const char *path;
    const cJSON *root;
    bool several_devices;
};

static const char *name_of(const cJSON *item)
{
    if (item->string)
        return item->string;
    return json_text(item, json_member(item, "tag") ? "tag" : "name");
}

static const cJSON *item_named(const cJSON *items, const char *name)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, items)
        if (strcmp(name_of(item), name) == 0)
            return item;
    return NULL;
}

static const cJSON *value_in(const cJSON *summary, const char *name)
{
    const cJSON *values = json_member(summary, "data");
    if (!values)
        values = json_member(summary, "values");
    return json_member(item_named(values ? values : summary, name), "value");
}

/* Numbers are written as strings, so that none loses digits. */
static double number_in(const cJSON *summary, const char *name)
{
    const cJSON *value = value_in(summary, name);
    char *end = NULL;
    if (!cJSON_IsString(value))
        return cJSON_GetNumberValue(value);
    const double number = strtod(value->valuestring, &end);
    return *end || end == value->valuestring ? NAN : number;
}

/* "copy T=F32 Elements=1048576". The state's own name has the device, and rounded values. */
static char *name_state(const cJSON *benchmark, const cJSON *state)
{
    struct words words = {0};
    const cJSON *axis = NULL;
    size_t bytes = 1;
    words_add(&words, json_text(benchmark, "name"));
    cJSON_ArrayForEach (axis, json_member(state, "axis_values")) {
        char number[32] = "";
        const cJSON *value = json_member(axis, "value");
        json_as_typed(value, number, sizeof number);
        words_add_all(&words,
                      (char *[]){" ", (char *)name_of(axis), "=",
                                 cJSON_IsString(value) ? value->valuestring : number, NULL});
    }
    for (int i = 0; i < words.count; i++)
        bytes += strlen(words.items[i]);
    char *name = allocate(bytes, 1), *end = name;
    for (int i = 0; i < words.count; i++)
        end = stpcpy(end, words.items[i]);
    words_free(&words);
    return name;
}

/* The recorded path may be from another folder or machine, and must not lead us to just any file.
 * So only FOLDER-bin/NUMBER.bin is taken from it, and looked for beside the JSON. */
static bool find_side_file(const char *json_path, const char *recorded, char out[PATH_MAX])
{
    const char *name = basename(recorded), *folder = name > recorded ? name - 1 : name;
    while (folder > recorded && folder[-1] != '/')
        folder--;
    if (name - folder < 5 || !text_starts(name - 5, "-bin/") ||
        strcmp(name + strspn(name, "0123456789"), ".bin") != 0)
        return false;
    text_format(out, PATH_MAX, "%s-bin/%s", json_path, name);
    if (!file_is_same(out, out)) /* which tells whether it exists */
        text_format(out, PATH_MAX, "%.*s%s", (int)(basename(json_path) - json_path), json_path,
                    folder);
    return !file_is_special(out);
}

static double mean_of_floats(const char *bytes, size_t from, size_t to)
{
    double sum = 0;
    for (size_t i = from; i < to; i++) {
        uint32_t bits = 0;
        float seconds = 0;
        memcpy(&bits, bytes + i * sizeof bits, sizeof bits);
        bits = le32toh(bits);
        memcpy(&seconds, &bits, sizeof seconds);
        sum += seconds;
    }
    return sum / (double)(to - from);
}

/* With --jsonbin, each launch's time is in a side file. A later run may have overwritten it, so its
 * mean must be the JSON's. */
static enum status read_side_file(const struct file *file, const cJSON *summary, double mean,
                                  struct timing *timing)
{
    const char *recorded = cJSON_GetStringValue(value_in(summary, "filename"));
    char path[PATH_MAX], *bytes = NULL;
    size_t length = 0;
    if (!recorded || !find_side_file(file->path, recorded, path))
        return FAIL(STATUS_USAGE, "its file of samples is not one that nvbench would write");
    TRY(file_read(path, IMPORT_FILE_LIMIT_BYTES, &bytes, &length));
    const size_t count = length / sizeof(float), parts = count < SAMPLES_MAX ? count : SAMPLES_MAX;
    bool fits = count > 0 && (double)count == number_in(summary, "size") &&
                fabs(mean_of_floats(bytes, 0, count) - mean) <= 1e-3 * mean;
    for (size_t i = 0; i < parts && fits; i++)
        fits = timing_add_seconds(
            timing, mean_of_floats(bytes, i * count / parts, (i + 1) * count / parts));
    free(bytes);
    if (fits)
        return STATUS_OK;
    timing->count = 0;
    return FAIL(STATUS_USAGE, "%s is damaged, or from another run", path);
}

static void read_times(const struct file *file, const cJSON *summaries, double mean,
                       struct timing *timing)
{
    const cJSON *side = item_named(summaries, "nv/json/bin:nv/cold/sample_times");
    if (strcmp(timing->clock, "cpu") == 0)
        side = item_named(summaries, "nv/json/bin:nv/cpu_only/sample_times");
    if (side && strcmp(timing->clock, "batch") != 0 &&
        read_side_file(file, side, mean, timing) != STATUS_OK)
        note_unused(file->import, timing->source, "only the mean of %.300s is taken: %s",
                    timing->name, failure_text());
    if (!timing->count)
        timing_add_seconds(timing, mean);
}

static struct timing *add_timing(const struct file *file, const char *name, const cJSON *state,
                                 const char *clock)
{
    struct timing *timing = timing_add(file->import, file->path, name, clock);
    const cJSON *device = NULL;
    timing->on_gpu = cJSON_IsNumber(json_member(state, "device"));
    if (timing->on_gpu && file->several_devices)
        timing->device_number = json_int(state, "device");
    cJSON_ArrayForEach (device, json_member(file->root, "devices"))
        if (json_number(device, "id") == json_number(state, "device"))
            TEXT_SET(timing->device, "%s", json_text(device, "name"));
    return timing;
}

static void read_state(const struct file *file, const cJSON *benchmark, const cJSON *state)
{
    const cJSON *summaries = json_member(state, "summaries");
    const char *why = json_text(state, "skip_reason");
    const bool skipped = cJSON_IsTrue(json_member(state, "is_skipped"));
    char *name = name_state(benchmark, state);
    int found = 0;
    for (int i = 0; i < COUNT_OF(measures) && !skipped; i++) {
        const cJSON *summary = item_named(summaries, measures[i].tag);
        if (!summary)
            summary = item_named(summaries, measures[i].old_name);
        if (summary)
            read_times(file, summaries, number_in(summary, "value"),
                       add_timing(file, name, state, measures[i].clock));
        found += summary != NULL;
    }
    if (!found) {
        const bool on_gpu = cJSON_IsNumber(json_member(state, "device"));
        struct timing *timing = add_timing(file, name, state, on_gpu ? "cold" : "cpu");
        if (skipped) /* nvbench also calls it a skip when a benchmark throws */
            timing_end(timing, text_starts(why, "Unexpected error") ? ROW_CRASHED : ROW_SKIPPED,
                       why);
    }
    free(name);
}

static bool uses_several_devices(const cJSON *benchmarks)
{
    const cJSON *benchmark = NULL, *state = NULL;
    double first = NAN;
    cJSON_ArrayForEach (benchmark, benchmarks) {
        cJSON_ArrayForEach (state, json_member(benchmark, "states")) {
            const double device = json_number(state, "device");
            if (device < first || device > first)
                return true;
            first = isnan(first) ? device : first;
        }
    }
    return false;
}

void nvbench_read(struct import *import, const char *path, const cJSON *root)
{
    const cJSON *benchmarks = json_member(root, "benchmarks"), *benchmark = NULL, *state = NULL;
    const cJSON *versions = json_member(json_member(root, "meta"), "version");
    const struct file file = {import, path, root, uses_several_devices(benchmarks)};
    note_version(import, "nvbench", json_text(json_member(versions, "nvbench"), "string"));
    cJSON_ArrayForEach (benchmark, benchmarks)
        cJSON_ArrayForEach (state, json_member(benchmark, "states"))
            read_state(&file, benchmark, state);
}
