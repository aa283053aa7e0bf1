#include "pure/import/timings.h"

#include <stdlib.h>
#include <string.h>

#include "pure/report/id.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

struct timing *timing_add(struct import *import, const char *path, const char *name,
                          const char *clock)
{
    struct timing *timing = allocate(1, sizeof *timing);
    *timing = (struct timing){.source.path = path,
                              .name = duplicate(name),
                              .clock = clock,
                              .device_number = -1,
                              .details = cJSON_CreateObject()};
    import->timings = grow_array(import->timings, import->timing_count, sizeof(struct timing *));
    import->timings[import->timing_count++] = timing;
    return timing;
}

bool timing_add_seconds(struct timing *timing, double seconds)
{
    if (!(seconds >= 1e-20 && seconds <= 1e20))
        return false;
    timing->seconds = grow_array(timing->seconds, timing->count, sizeof *timing->seconds);
    timing->seconds[timing->count++] = seconds;
    return true;
}

void timing_end(struct timing *timing, enum row_status status, const char *what)
{
    if (timing->status > ROW_SKIPPED)
        return;
    timing->status = status;
    TEXT_SET(timing->what, "%s", *what ? what : "it gave no reason");
}

void timing_free(struct timing *timing)
{
    free(timing->name);
    free(timing->seconds);
    cJSON_Delete(timing->details);
    free(timing);
}

static void make_id(const struct timing *timing, char id[ID_MAX])
{
    id[0] = '\0';
    id_add(id, "benchmark");
    id_add_name(id, NULL, timing->name);
    id_add(id, "none/clock=%s/multi/ranks=1/gpus=%d/nodes=1/streams=1", timing->clock,
           timing->on_gpu);
    if (timing->device_number >= 0)
        id_add(id, "device=%d", timing->device_number);
    if (timing->namesakes)
        id_add(id, "namesake=%d", timing->namesakes + 1);
}

void timings_close_file(struct import *import, const char *path, int first, bool cut)
{
    struct lookup ids = {0};
    if (cut && import->timing_count == first)
        timing_add(import, path, "(the first benchmark)", "real");
    if (cut)
        timing_end(import->timings[import->timing_count - 1], ROW_TIMEOUT,
                   "the JSON ends in or after this benchmark: the program crashed or was ended");
    else if (import->timing_count == first)
        note_unused(import, (struct source){.path = path}, "it holds no benchmark");
    for (int i = first; i < import->timing_count; i++) {
        char id[ID_MAX];
        make_id(import->timings[i], id);
        import->timings[i]->namesakes = lookup_find(&ids, id) + 1;
        import->timings[i]->position = i;
        lookup_set(&ids, id, import->timings[i]->namesakes);
    }
    lookup_free(&ids);
}

static cJSON *add_result(cJSON *results, const struct timing *timing)
{
    char id[ID_MAX], label[240];
    make_id(timing, id);
    TEXT_SET(label, "%.180s", *timing->name ? timing->name : "(no name)");
    if (strlen(timing->name) > strlen(label)) /* long names differ at the end */
        TEXT_SET(label, "%.100s...%s", timing->name, text_tail(timing->name, 77));
    if (strcmp(timing->clock, "batch") == 0)
        TEXT_ADD(label, ", batch");
    if (timing->device_number >= 0)
        TEXT_ADD(label, ", device %d", timing->device_number);
    if (timing->namesakes)
        TEXT_ADD(label, " (%d)", timing->namesakes + 1);
    cJSON *out = json_add_object(results, NULL);
    json_add_text(out, "id", id);
    json_add_text(out, "label", label);
    json_add_text(out, "workload", "benchmark");
    json_add_text(out, "variant", *timing->name ? timing->name : label);
    json_add_text(out, "dtype", "none");
    json_add_count(out, "size", 0);
    json_add_text(out, "mode", "multi");
    json_add_count(out, "ranks", 1);
    json_add_count(out, "gpus", timing->on_gpu);
    json_add_count(out, "nodes", 1);
    json_add_count(out, "streams", 1);
    cJSON_AddNullToObject(out, "transport");
    json_add_text(out, "unit", "iter/s");
    source_write(out, timing->source);
    return out;
}

static void write_unmeasured(cJSON *results, const struct timing *timing)
{
    cJSON *out = add_result(results, timing);
    no_samples_write(out, row_status_names[timing->status], timing->what);
    if (timing->status == ROW_SKIPPED)
        return;
    const enum cause cause = timing->status == ROW_TIMEOUT ? CAUSE_CUT_SHORT : CAUSE_CRASH;
    failure_write(out, (struct failure){.cause = cause});
    json_add_text(out, "what", timing->what);
    json_add_text(out, "phase", "measure");
}

/* One benchmark's timings, from all files. A failure in any of them is its result. */
static void write_result(cJSON *results, struct timing *const *timings, int count)
{
    const struct timing *worst = NULL, *measured = NULL;
    double *rates = NULL;
    int samples = 0;
    for (int i = 0; i < count; i++) {
        if (!worst || timings[i]->status > worst->status)
            worst = timings[i];
        for (int j = 0; j < timings[i]->count && timings[i]->status == ROW_OK; j++) {
            rates = grow_array(rates, samples, sizeof *rates);
            rates[samples++] = 1 / timings[i]->seconds[j];
            measured = measured ? measured : timings[i];
        }
    }
    if (measured && worst->status <= ROW_SKIPPED) {
        cJSON *out = add_result(results, measured);
        cJSON *about = cJSON_Duplicate(measured->details, true);
        cJSON_AddFalseToObject(out, "validated");
        samples_write(out, rates, samples);
        json_add_text(about, "name", measured->name);
        json_add_text(about, "clock", measured->clock);
        json_add_figure(about, "seconds", 1 / median(rates, samples));
        cJSON_AddItemToObject(out, "benchmark", about);
    } else if (worst) {
        write_unmeasured(results, worst);
    }
    free(rates);
}

static int by_time(const void *first, const void *second)
{
    const struct timing *a = *(struct timing *const *)first, *b = *(struct timing *const *)second;
    const int orders[] = {a->result - b->result, (a->date > b->date) - (a->date < b->date),
                          source_order(a->source, b->source), a->position - b->position};
    return first_difference(orders, COUNT_OF(orders));
}

static void add_rank(cJSON *ranks, struct lookup *known, const struct timing *timing)
{
    char key[sizeof timing->host + sizeof timing->device + 16];
    TEXT_SET(key, "%s\n%s\n%d", timing->host, timing->device, timing->device_number);
    if (!*timing->device || lookup_find(known, key) >= 0 || known->count == LANES_MAX)
        return;
    rank_write(ranks, lookup_number(known, key), 0, timing->host, timing->device, "");
}

static void take_out_empty(struct import *import)
{
    int kept = 0;
    for (int i = 0; i < import->timing_count; i++) {
        struct timing *timing = import->timings[i];
        if (timing->count || timing->status != ROW_OK) {
            import->timings[kept++] = timing;
            continue;
        }
        note_unused(import, timing->source, "the benchmark %.300s has no time above 0",
                    timing->name);
        timing_free(timing);
    }
    import->timing_count = kept;
}

void timings_write(struct import *import, cJSON *ranks, cJSON *results)
{
    struct lookup ids = {0}, devices = {0};
    take_out_empty(import);
    struct timing **timings = import->timings;
    const int count = import->timing_count;
    if (!count)
        return;
    qsort((void *)timings, (size_t)count, sizeof(struct timing *), by_time);
    for (int i = 0; i < count; i++) {
        char id[ID_MAX];
        make_id(timings[i], id);
        timings[i]->result = lookup_number(&ids, id);
        add_rank(ranks, &devices, timings[i]);
        if (lookup_find(&import->used, timings[i]->source.path) < 0) /* a file is one run */
            note_used(import, timings[i]->source, timings[i]->date);
    }
    qsort((void *)timings, (size_t)count, sizeof(struct timing *), by_time);
    for (int start = 0, end = 0; start < count; start = end) {
        while (end < count && timings[end]->result == timings[start]->result)
            end++;
        write_result(results, timings + start, end - start);
    }
    lookup_free(&ids);
    lookup_free(&devices);
}
