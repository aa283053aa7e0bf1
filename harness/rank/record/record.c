#include "rank/record/record.h"

#include <math.h>
#include <stdlib.h>

#include "shared/base/statistics.h"
#include "shared/base/text.h"

enum { SAMPLES_TO_SETTLE = 3 };

void record_open(struct record *record, const struct plan *plan)
{
    *record = (struct record){.plan = plan,
                              .results = allocate((size_t)plan->count, sizeof *record->results),
                              .errors = cJSON_CreateArray(),
                              .error_details = cJSON_CreateArray(),
                              .notes = cJSON_CreateArray()};
    for (int i = 0; i < plan->count; i++)
        record->results[i].status = plan->items[i].skip[0] ? RESULT_SKIPPED : RESULT_PENDING;
}

void record_free(struct record *record)
{
    for (int i = 0; record->plan && i < record->plan->count; i++) {
        struct result *result = &record->results[i];
        if (result->fault)
            free(result->fault->blamed);
        free(result->fault);
        free(result->samples);
        free(result->lanes);
        free(result->pairs);
        free(result->group_samples);
        free(result->latencies);
        copies_seen_free(&result->copies);
    }
    free(record->results);
    cJSON_Delete(record->errors);
    cJSON_Delete(record->error_details);
    cJSON_Delete(record->notes);
    *record = (struct record){0};
}

void result_add_sample(struct result *result, double rate, double window_seconds)
{
    if (result->sample_count == 0 || window_seconds < result->shortest_window_seconds)
        result->shortest_window_seconds = window_seconds;
    result->samples = reallocate(result->samples, (size_t)result->sample_count + 1, sizeof rate);
    result->samples[result->sample_count++] = rate;
}

double result_rate(const struct result *result)
{
    return result->status == RESULT_OK ? median(result->samples, result->sample_count) : 0;
}

bool result_is_open(const struct result *result)
{
    return result->status <= RESULT_OK && result->rounds < ROUNDS;
}

bool result_has_settled(const struct result *result, double percent)
{
    const int first = result->sample_count - SAMPLES_TO_SETTLE;
    return first >= 0 && 100 * spread(result->samples + first, SAMPLES_TO_SETTLE) < percent;
}

static void total_add(struct total *total, const struct figures *figures)
{
    total->work += figures->work;
    total->device_seconds += figures->window.device_seconds;
    total->staged |= figures->staged;
}

static void make_totals(struct result *result, const struct measurement *m)
{
    const int peers = measurement_peers(m);
    if (result->lanes)
        return;
    result->lanes = allocate((size_t)m->lanes, sizeof *result->lanes);
    result->pairs =
        allocate(peers > 1 ? (size_t)m->lanes * (size_t)peers : 0, sizeof *result->pairs);
}

void result_add_sums(struct result *result, const struct measurement *m,
                     const struct figures *figures)
{
    make_totals(result, m);
    for (int i = 0; i < m->lanes; i++)
        sums_add(&result->lanes[i].sums, figures[i].sums);
}

void result_add_figures(struct result *result, const struct measurement *m,
                        const struct figures *figures, int peer, bool gapless)
{
    const int peers = measurement_peers(m);
    make_totals(result, m);
    for (int i = 0; i < m->lanes; i++) {
        struct lane_total *lane = &result->lanes[i];
        if (figures[i].work == 0)
            continue;
        total_add(gapless ? &lane->gapless : &lane->timed, &figures[i]);
        if (peers > 1)
            total_add(&result->pairs[i * peers + peer], &figures[i]);
        telemetry_merge(&lane->telemetry, figures[i].telemetry);
        lane->device_bytes = figures[i].device_bytes;
        lane->network = figures[i].network;
        lane->host_bytes = figures[i].host_bytes;
    }
}

double result_add_groups(struct result *result, const struct measurement *m,
                         const struct figures *figures, bool keep)
{
    const size_t groups = (size_t)m->grouping->count, row = keep ? (size_t)result->sample_count : 0;
    result->group_samples = reallocate(result->group_samples, (row + 1) * groups, sizeof(double));
    double *rates = result->group_samples + row * groups, slowest = INFINITY;
    for (size_t group = 0; group < groups; group++)
        rates[group] = INFINITY;
    for (int i = 0; i < m->lanes; i++) {
        const int group = m->grouping->members[i].group;
        if (group < 0)
            continue;
        rates[group] = fmin(rates[group], figures[i].work / figures[i].window.device_seconds);
        slowest = fmin(slowest, rates[group]);
    }
    return slowest;
}

void result_add_latencies(struct result *result, const struct latencies *latencies, int count)
{
    result->latencies = reallocate(result->latencies, (size_t)result->latency_count + (size_t)count,
                                   sizeof(double));
    for (int i = 0; i < count; i++)
        result->latencies[result->latency_count++] = latencies->seconds[i];
}

void result_end(struct result *result, const struct fault *fault)
{
    result->status = fault->outcome;
    result->fault = allocate(1, sizeof *fault);
    *result->fault = *fault;
    result->fault->blamed = allocate((size_t)fault->count, sizeof *fault->blamed);
    for (int i = 0; i < fault->count; i++)
        result->fault->blamed[i] = fault->blamed[i];
    result->sample_count = 0;
}

struct fault fault_skipped(enum phase phase, const char *reason)
{
    struct fault fault = {.outcome = RESULT_SKIPPED, .phase = phase};
    TEXT_SET(fault.text, "%s", reason);
    return fault;
}

void record_add_error(struct record *record, const char *text, const char *host,
                      struct failure failure)
{
    json_add_text(record->errors, NULL, text);
    cJSON *details = json_add_object(record->error_details, NULL);
    json_add_text(details, "host", host);
    failure_write(details, failure);
}

enum status record_status(const struct record *record)
{
    bool faulted = cJSON_GetArraySize(record->errors) > 0, got_started = faulted;
    for (int i = 0; i < record->plan->count; i++) {
        const struct result *result = &record->results[i];
        if (result->status == RESULT_WRONG)
            return STATUS_WRONG;
        if (result->status == RESULT_SKIPPED && result->fault &&
            result->fault->status == STATUS_USAGE && record->plan->items[i].program)
            return STATUS_USAGE; /* the command cannot be run, or --metric does not suit it */
        faulted |= result->status > RESULT_WRONG;
        got_started |= result->status == RESULT_OK ||
                       (result->status > RESULT_WRONG && (result->fault->phase != PHASE_START ||
                                                          result->fault->status != STATUS_FAULT));
    }
    if (!faulted)
        return STATUS_OK;
    /* If all that happened is that devices refused to open, there was no usable device. */
    return got_started ? STATUS_FAULT : STATUS_ENVIRONMENT;
}
