#include "report/record.h"

#include <stdlib.h>

void record_open(struct record *record, const struct plan *plan)
{
    *record = (struct record){plan, allocate((size_t)plan->count, sizeof *record->results),
                              cJSON_CreateArray(), cJSON_CreateArray()};
    for (int i = 0; i < plan->count; i++)
        record->results[i].status = plan->items[i].skip[0] ? RESULT_SKIPPED : RESULT_PENDING;
}

void record_free(struct record *record)
{
    for (int i = 0; record->plan && i < record->plan->count; i++) {
        struct result *result = &record->results[i];
        if (result->fault)
            free(result->fault->positions);
        free(result->fault);
        free(result->samples);
        free(result->lanes);
    }
    free(record->results);
    cJSON_Delete(record->errors);
    cJSON_Delete(record->notes);
    *record = (struct record){0};
}

void result_end(struct result *result, const struct fault *fault)
{
    result->status = fault->outcome;
    result->fault = allocate(1, sizeof *fault);
    *result->fault = *fault;
    result->sample_count = 0;
}

enum status record_status(const struct record *record)
{
    bool faulted = cJSON_GetArraySize(record->errors) > 0, got_started = faulted;
    for (int i = 0; i < record->plan->count; i++) {
        const struct result *result = &record->results[i];
        if (result->status == RESULT_WRONG)
            return STATUS_WRONG;
        faulted |= result->status > RESULT_WRONG;
        got_started |= result->status == RESULT_OK ||
                       (result->status > RESULT_WRONG && (result->fault->phase != PHASE_START ||
                                                          result->fault->cause != STATUS_FAULT));
    }
    /* If all that happened is that devices refused to open, there was no usable device. */
    return !faulted ? STATUS_OK : got_started ? STATUS_FAULT : STATUS_ENVIRONMENT;
}
