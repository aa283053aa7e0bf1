#include "pure/report/match.h"

#include <stdlib.h>
#include <string.h>

static char *make_key(const char *id, bool any_backend)
{
    static const char *const devices[] = {"/gpus=", "/cores=", "/threads="};
    char *key = duplicate(id);
    for (int i = 0; any_backend && i < COUNT_OF(devices); i++) {
        char *part = strstr(key, devices[i]);
        const char *rest = part ? strchrnul(part + 1, '/') : NULL;
        if (part)
            memmove(part, rest, strlen(rest) + 1);
    }
    return key;
}

static int by_key(const void *first, const void *second)
{
    const struct sighting *a = first, *b = second;
    const int order = strcmp(a->key, b->key);
    return order ? order : a->run != b->run ? a->run - b->run : a->position - b->position;
}

static int by_last_place(const void *first, const void *second)
{
    const struct match *x = first, *y = second;
    const struct sighting *a = &x->sightings[x->count - 1], *b = &y->sightings[y->count - 1];
    return a->run != b->run ? b->run - a->run : a->position - b->position;
}

static void collect(struct matches *matches, const cJSON *report, int run, bool any_backend)
{
    const cJSON *results = json_member(report, "results"), *result = NULL;
    const size_t room = (size_t)matches->total + (size_t)cJSON_GetArraySize(results);
    int position = 0;
    matches->all = reallocate(matches->all, room, sizeof *matches->all);
    cJSON_ArrayForEach (result, results)
        matches->all[matches->total++] = (struct sighting){
            make_key(json_text(result, "id"), any_backend), result, run, position++};
}

struct matches matches_make(const struct runs *runs, const cJSON *last)
{
    const char *backend = json_text(last ? last : runs_newest(runs)->report, "backend");
    struct matches matches = {0};
    bool any_backend = false;
    for (int i = 0; i < runs->count; i++)
        any_backend |= !json_is(runs->items[i].report, "backend", backend);
    for (int i = 0; i < runs->count; i++)
        collect(&matches, runs->items[i].report, i, any_backend);
    collect(&matches, last, runs->count, any_backend);
    qsort(matches.all, (size_t)matches.total, sizeof *matches.all, by_key);

    matches.items = allocate((size_t)matches.total, sizeof *matches.items);
    for (int i = 0; i < matches.total; i++) {
        const struct sighting *now = &matches.all[i];
        if (i == 0 || strcmp(now[-1].key, now->key) != 0 || now[-1].run == now->run)
            matches.items[matches.count++].sightings = now;
        matches.items[matches.count - 1].count++;
    }
    qsort(matches.items, (size_t)matches.count, sizeof *matches.items, by_last_place);
    return matches;
}

void matches_free(struct matches *matches)
{
    for (int i = 0; i < matches->total; i++)
        free(matches->all[i].key);
    free(matches->all);
    free(matches->items);
    *matches = (struct matches){0};
}
