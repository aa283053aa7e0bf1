/* Google Benchmark's JSON. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/import/dates.h"
#include "pure/import/timings.h"
#include "shared/base/text.h"

/* NaN if the entry has no such time, or a unit that we do not know. */
static double seconds_of(const cJSON *entry, const char *key)
{
    static const char *const units[] = {"s", "ms", "us", "ns", NULL};
    const int unit = text_index(units, json_text(entry, "time_unit"));
    return unit < 0 ? NAN : json_number(entry, key) / pow(1000, unit);
}

/* "median" and the like, or "" for a repetition. Until 1.5 only the name's ending says so. */
static const char *aggregate_of(const cJSON *entry)
{
    static const char *const endings[] = {"mean", "median", "stddev", "BigO", "RMS", NULL};
    if (json_member(entry, "aggregate_name") || json_is(entry, "run_type", "iteration"))
        return json_text(entry, "aggregate_name");
    const char *ending = strrchr(json_text(entry, "name"), '_');
    return ending && text_index(endings, ending + 1) >= 0 ? ending + 1 : "";
}

static char *name_of(const cJSON *entry)
{
    if (*json_text(entry, "run_name"))
        return duplicate(json_text(entry, "run_name"));
    char *name = duplicate(json_text(entry, "name"));
    const size_t length = strlen(name), ending = strlen(aggregate_of(entry));
    if (ending && ending < length)
        name[length - ending - 1] = '\0';
    return name;
}

/* The user's counters are the numbers that are not the library's own. */
static void keep_details(struct timing *timing, const cJSON *entry)
{
    static const char *const own[] = {"family_index",
                                      "per_family_instance_index",
                                      "repetitions",
                                      "repetition_index",
                                      "threads",
                                      "iterations",
                                      "real_time",
                                      "cpu_time",
                                      NULL};
    const cJSON *member = NULL;
    cJSON_Delete(timing->details);
    timing->details = cJSON_CreateObject();
    json_add_figure(timing->details, "cpu_seconds", seconds_of(entry, "cpu_time"));
    json_add_figure(timing->details, "threads", json_number(entry, "threads"));
    cJSON *counters = json_add_object(timing->details, "counters");
    cJSON_ArrayForEach (member, entry) {
        char *key = duplicate(member->string);
        text_make_utf8(key);
        if ((cJSON_IsNumber(member) || cJSON_IsNull(member)) && text_index(own, key) < 0 &&
            strcmp(key, member->string) == 0)
            json_add_figure(counters, key, cJSON_GetNumberValue(member));
        free(key);
    }
}

/* An aggregate stands in for the repetitions only where the file has none. */
struct benchmark {
    struct timing *timing;
    double mean_seconds, median_seconds;
    int unusable;
};

static void read_entry(struct benchmark *benchmark, const cJSON *entry)
{
    struct timing *timing = benchmark->timing;
    const char *aggregate = aggregate_of(entry);
    const double seconds = seconds_of(entry, "real_time");
    const bool is_median = strcmp(aggregate, "median") == 0;
    if (cJSON_IsTrue(json_member(entry, "error_occurred")))
        timing_end(timing, ROW_CRASHED, json_text(entry, "error_message"));
    else if (cJSON_IsTrue(json_member(entry, "skipped")))
        timing_end(timing, ROW_SKIPPED, json_text(entry, "skip_message"));
    else if (!*aggregate)
        benchmark->unusable += !timing_add_seconds(timing, seconds);
    else if (is_median)
        benchmark->median_seconds = seconds;
    else if (strcmp(aggregate, "mean") == 0)
        benchmark->mean_seconds = seconds;
    if (is_median || !timing->details->child)
        keep_details(timing, entry);
}

static struct timing *add_timing(struct import *import, const char *path, const char *name,
                                 const cJSON *context)
{
    struct timing *timing = timing_add(import, path, name, "real");
    timing->date = date_at(json_text(context, "date"), NULL);
    TEXT_SET(timing->host, "%s", json_text(context, "host_name"));
    TEXT_SET(timing->device, "CPU");
    return timing;
}

static void finish(struct import *import, const struct benchmark *benchmark)
{
    struct timing *timing = benchmark->timing;
    if (timing->count && benchmark->unusable)
        note_unused(import, timing->source, "%d repetition%s of %.300s had no time above 0",
                    benchmark->unusable, text_plural(benchmark->unusable), timing->name);
    if (!timing->count && !timing_add_seconds(timing, benchmark->median_seconds))
        timing_add_seconds(timing, benchmark->mean_seconds);
}

void google_benchmark_read(struct import *import, const char *path, const cJSON *root)
{
    const cJSON *context = json_member(root, "context"), *entry = NULL;
    const int entries = cJSON_GetArraySize(json_member(root, "benchmarks"));
    struct benchmark *benchmarks = allocate((size_t)entries, sizeof *benchmarks);
    struct lookup numbers = {0};
    note_version(import, "google-benchmark", json_text(context, "library_version"));
    cJSON_ArrayForEach (entry, json_member(root, "benchmarks")) {
        /* A fit of complexity is made from the other entries, and has no time of its own. */
        if (!cJSON_IsObject(entry) || !entry->child ||
            text_index((const char *[]){"BigO", "RMS", NULL}, aggregate_of(entry)) >= 0)
            continue;
        char *name = name_of(entry), *key = allocate(strlen(name) + 32, 1);
        text_format(key, strlen(name) + 32, "%d %d %s", json_int(entry, "family_index"),
                    json_int(entry, "per_family_instance_index"), name);
        const int number = lookup_number(&numbers, key);
        if (!benchmarks[number].timing)
            benchmarks[number].timing = add_timing(import, path, name, context);
        read_entry(&benchmarks[number], entry);
        free(key);
        free(name);
    }
    for (int i = 0; i < entries && benchmarks[i].timing; i++)
        finish(import, &benchmarks[i]);
    free(benchmarks);
    lookup_free(&numbers);
}
