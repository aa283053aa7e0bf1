/* The file that nccl-tests writes with -J. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/import/dates.h"
#include "pure/import/nccl.h"
#include "pure/import/nccl_kinds.h"
#include "pure/report/format.h"
#include "shared/base/schema.h"
#include "shared/base/text.h"

static const cJSON *list_in(const cJSON *object, const char *key)
{
    const cJSON *list = json_member(object, key);
    return cJSON_IsArray(list) ? list : NULL;
}

/* It writes truth values as strings. */
static bool is_true(const cJSON *object, const char *key)
{
    return json_is(object, key, "true") || cJSON_IsTrue(json_member(object, key));
}

static int count_in(const cJSON *object, const char *key)
{
    return schema_is_whole(json_member(object, key), 1 << 30) ? json_int(object, key) : 0;
}

static void read_variables(struct nccl_run *run, const cJSON *list)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list) {
        char setting[320];
        TEXT_SET(setting, "%s", cJSON_IsString(item) ? item->valuestring : "");
        char *value = strchr(setting, '=');
        if (value) {
            *value++ = '\0';
            nccl_run_set_variable(run, setting, value);
        }
    }
}

/* It lists only the first GPU of each process. The others have the next device numbers. */
static void read_devices(struct nccl_run *run, const cJSON *config)
{
    const cJSON *devices = list_in(config, "devices"), *device = NULL;
    double each = (double)count_in(config, "nthreads") * count_in(config, "ngpus");
    if (count_in(cJSON_GetArrayItem(devices, 1), "rank") == 1)
        each = 1;
    cJSON_ArrayForEach (device, devices) {
        char model[HOST_BYTES];
        TEXT_SET(model, "%s", json_text(device, "device_info"));
        struct nccl_rank rank = {.group = count_in(device, "group"),
                                 .pid = count_in(device, "pid"),
                                 .device = count_in(device, "device"),
                                 .model = text_trim(model)};
        TEXT_SET(rank.bus, "%s", json_text(device, "device_hex"));
        run->ranks_missing |= json_number(device, "rank") != run->rank_count ||
                              !*json_text(device, "hostname") || each < 1 || each > LANES_MAX;
        for (int i = 0; i < each && !run->ranks_missing; i++, rank.device++) {
            nccl_run_add_rank(run, json_text(device, "hostname"), rank);
            rank.bus[0] = '\0';
        }
    }
}

static bool read_half(const cJSON *json, struct nccl_half *half)
{
    const double six_decimals = 5e-7;
    if (cJSON_IsNull(json))
        return true;
    const bool cpu_time = json_member(json, "cpu_time");
    *half = (struct nccl_half){.present = true,
                               .checked = cJSON_IsNumber(json_member(json, "nwrong")),
                               .algbw = {json_number(json, "alg_bw"), six_decimals},
                               .busbw = {json_number(json, "bus_bw"), six_decimals}};
    if (!cpu_time)
        half->time_us = (struct printed){json_number(json, "time"), six_decimals};
    if (half->checked)
        half->wrong = fmax(0, json_number(json, "nwrong"));
    return (cpu_time || half->time_us.value > six_decimals) && half->algbw.value >= 0 &&
           half->busbw.value >= 0;
}

static bool read_row(const cJSON *json, struct nccl_row *row)
{
    const char *root = json_text(json, "root");
    if (!schema_is_whole(json_member(json, "size"), 1e15) ||
        !schema_is_whole(json_member(json, "count"), 1e15))
        return false;
    *row = (struct nccl_row){.line = 1,
                             .size = (uint64_t)json_number(json, "size"),
                             .count = (uint64_t)json_number(json, "count"),
                             .type = element_type_at(json_text(json, "type")),
                             .op = reduction_at(json_text(json, "redop")),
                             .root = *root ? (int)fmax(-1, fmin(strtod(root, NULL), 1e9)) : -1};
    return row->type && read_half(json_member(json, "out_of_place"), &row->halves[0]) &&
           read_half(json_member(json, "in_place"), &row->halves[1]);
}

void nccl_read_json(struct import *import, const char *path, const cJSON *root)
{
    struct nccl_run *run = nccl_run_add(import, (struct source){path, 1});
    const cJSON *config = json_member(root, "config"), *item = NULL;
    const cJSON *bounds = json_member(root, "out_of_bounds");
    const char *program = cJSON_GetStringValue(cJSON_GetArrayItem(list_in(root, "args"), 0));
    const char *error = cJSON_GetStringValue(cJSON_GetArrayItem(list_in(root, "errors"), 0));
    TEXT_SET(run->program, "%s", program ? basename(program) : "");
    TEXT_SET(run->last_warning, "%s", error ? error : "");
    run->from_json = true;
    run->date = date_at(json_text(root, "start_time"), NULL);
    run->unvalidated = json_number(config, "validation") == 0;
    run->graph = count_in(config, "graph") > 0;
    run->aggregated = count_in(config, "aggregated_iterations");
    run->blocking = is_true(config, "blocking_collectives");
    run->finished = *json_text(bounds, "okay") || cJSON_IsBool(json_member(bounds, "okay"));
    run->out_of_bounds = run->finished && !is_true(bounds, "okay");
    nccl_run_set_version(run, count_in(root, "nccl_version"));
    read_variables(run, list_in(root, "env"));
    read_devices(run, config);
    /* Only a later member shows that the list of devices is whole. */
    run->ranks_missing |= !json_member(root, "results") && !json_member(root, "end_time");

    int position = 0;
    cJSON_ArrayForEach (item, list_in(root, "results")) {
        struct nccl_row row;
        if (read_row(item, &row))
            nccl_run_add_row(run, &row);
        else if (run->finished || item->next)
            note_unused(import, run->source, "results[%d] lacks a figure, or has an unknown type",
                        position);
        position++;
    }
}
