/* A user's program in the record and the report. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "rank/plan/program.h"
#include "rank/record/json.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

void numbers_add(struct numbers *numbers, double value)
{
    numbers->values = grow_array(numbers->values, numbers->count, sizeof *numbers->values);
    numbers->values[numbers->count++] = value;
}

double numbers_largest(struct numbers numbers)
{
    double largest = NAN;
    for (int i = 0; i < numbers.count; i++)
        largest = fmax(largest, numbers.values[i]);
    return largest;
}

static double smallest_of(struct numbers numbers)
{
    double smallest = NAN;
    for (int i = 0; i < numbers.count; i++)
        smallest = fmin(smallest, numbers.values[i]);
    return smallest;
}

void copies_seen_free(struct copies_seen *seen)
{
    free(seen->seconds.values);
    free(seen->printed.values);
    free(seen->overlaps.values);
    free(seen->against.values);
    free(seen->against_seconds.values);
}

static const char *printed_unit(const struct program_options *program)
{
    return program->unit[0] ? program->unit : "units";
}

struct short_text program_unit(const struct program_options *program)
{
    struct short_text out;
    const char *unit = printed_unit(program);
    if (!program->metric[0])
        TEXT_SET(out.text, "runs/s");
    else if (!program->lower_is_better)
        TEXT_SET(out.text, "%s", unit);
    else
        TEXT_SET(out.text, strpbrk(unit, "/ ") ? "1/(%s)" : "1/%s", unit);
    return out;
}

void report_add_command(cJSON *run, const struct options *options, const struct layout *spread)
{
    const struct program_options *program = &options->program;
    struct words command = program_command(program);
    cJSON *out = json_add_object(run, "program");
    json_add_text(out, "name", program->name);
    cJSON_AddItemToObject(out, "command", words_to_json(&command));
    json_add_text(out, "against", program->against);
    cJSON_AddBoolToObject(out, "searched", program_is_searched(options));
    words_free(&command);

    /* A launcher may show each rank only its own GPU. */
    int gpus = 0;
    for (int i = 0; i < spread->count && lanes_share_node(&spread->lanes[i], spread->lanes); i++)
        gpus += spread->backend == BACKEND_CUDA && spread->lanes[i].place.sharer_index == 0;
    json_add_count(out, "node_gpus", (long long)fmax(gpus, spread->lanes[0].place.visible_count));
}

static cJSON *add_median_and_worst(cJSON *parent, const char *key, struct numbers numbers,
                                   bool lower_is_better)
{
    cJSON *out = json_add_object(parent, key);
    json_add_figure(out, "median", median(numbers.values, numbers.count));
    json_add_figure(out, "worst",
                    lower_is_better ? numbers_largest(numbers) : smallest_of(numbers));
    return out;
}

static void add_bytes(cJSON *out, const char *key, uint64_t bytes)
{
    if (bytes)
        json_add_count(out, key, (long long)bytes);
    else
        cJSON_AddNullToObject(out, key);
}

void report_add_program(cJSON *result_json, const struct measurement *m,
                        const struct result *result)
{
    const struct copies_seen *seen = &result->copies;
    cJSON *out = json_add_object(result_json, "program");
    int copies = 0;
    for (int i = 0; i < m->lanes; i++)
        copies += measurement_copy_lanes(m, i) > 0;
    json_add_count(out, "copies", copies);
    if (seen->limit)
        json_add_text(out, "limit", seen->limit);
    if (seen->gpu_known)
        cJSON_AddBoolToObject(out, "used_gpu", seen->gpu_used);
    if (result->status != RESULT_OK)
        return;
    add_median_and_worst(out, "seconds", seen->seconds, true);
    add_bytes(out, "gpu_memory_bytes", seen->gpu_bytes);
    add_bytes(out, "host_memory_bytes", seen->host_bytes);
    if (m->program->metric[0]) {
        cJSON *printed =
            add_median_and_worst(out, "printed", seen->printed, m->program->lower_is_better);
        cJSON_AddBoolToObject(printed, "lower_is_better", m->program->lower_is_better);
        json_add_text(printed, "unit", printed_unit(m->program));
        json_add_figure(out, "overlap", median(seen->overlaps.values, seen->overlaps.count));
    }
    if (!seen->against.count)
        return;
    json_add_figure(out, "against_seconds",
                    median(seen->against_seconds.values, seen->against_seconds.count));
    cJSON *against = cJSON_AddArrayToObject(out, "against_samples");
    for (int i = 0; i < seen->against.count; i++)
        json_add_figure(against, NULL, seen->against.values[i]);
}
