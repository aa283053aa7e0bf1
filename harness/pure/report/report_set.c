#include "pure/report/report_set.h"

#include <stdlib.h>

#include "pure/report/saved.h"

enum status report_set_add(struct report_set *set, const char *path)
{
    cJSON *report = NULL;
    TRY(report_load_among(path, &set->hosts, &report));
    set->items = grow_array(set->items, set->count, sizeof(cJSON *));
    set->items[set->count++] = report;
    return STATUS_OK;
}

void report_set_free(struct report_set *set)
{
    for (int i = 0; i < set->count; i++)
        cJSON_Delete(set->items[i]);
    free(set->items);
    free(set->hosts.text);
    *set = (struct report_set){0};
}
