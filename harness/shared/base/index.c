#include "shared/base/index.h"

#include <stdlib.h>
#include <string.h>

static int by_text(const void *first, const void *second)
{
    const struct json_entry *a = first, *b = second;
    const int order = strcmp(a->text, b->text);
    return order ? order : a->position - b->position;
}

struct json_index json_index_make(const cJSON *list, const char *key)
{
    struct json_index index = {
        .entries = allocate((size_t)cJSON_GetArraySize(list), sizeof *index.entries)};
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list) {
        const char *text = key ? json_text(item, key) : item->string;
        index.entries[index.count] =
            (struct json_entry){.text = text ? text : "", .item = item, .position = index.count};
        index.count++;
    }
    qsort(index.entries, (size_t)index.count, sizeof *index.entries, by_text);
    return index;
}

static const struct json_entry *find_entry(const struct json_index *index, const char *text)
{
    int low = 0, high = index->count;
    while (low < high) {
        const int middle = low + (high - low) / 2;
        if (strcmp(index->entries[middle].text, text) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == index->count || strcmp(index->entries[low].text, text) != 0)
        return NULL;
    return &index->entries[low];
}

const cJSON *json_index_find(const struct json_index *index, const char *text)
{
    const struct json_entry *entry = find_entry(index, text);
    return entry ? entry->item : NULL;
}

int json_index_position(const struct json_index *index, const char *text)
{
    const struct json_entry *entry = find_entry(index, text);
    return entry ? entry->position : -1;
}

void json_index_free(struct json_index *index)
{
    free(index->entries);
    *index = (struct json_index){0};
}
