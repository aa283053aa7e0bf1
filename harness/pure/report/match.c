#include "pure/report/match.h"

#include <stdlib.h>
#include <string.h>

#include "pure/report/id.h"

static char *make_key(const char *id, bool any_backend)
{
    char *key = duplicate(id);
    if (any_backend) {
        id_remove(key, "gpus");
        id_remove(key, "cores");
        id_remove(key, "threads");
    }
    return key;
}

static int by_key(const void *first, const void *second)
{
    const struct match_item *a = first, *b = second;
    const int order = strcmp(a->key, b->key);
    if (order)
        return order;
    return a->run != b->run ? a->run - b->run : a->position - b->position;
}

static int by_last_place(const void *first, const void *second)
{
    const struct match *x = first, *y = second;
    const struct match_item *a = &x->items[x->count - 1], *b = &y->items[y->count - 1];
    return a->run != b->run ? b->run - a->run : a->position - b->position;
}

static void collect(struct matches *matches, const struct view *view, int run, bool any_backend)
{
    for (int i = 0; i < view->row_count; i++)
        matches->all[matches->total++] =
            (struct match_item){.key = make_key(view->rows[i].id, any_backend),
                                .row = &view->rows[i],
                                .run = run,
                                .position = i};
}

struct matches matches_make(const struct runs *runs, const struct view *last)
{
    const bool on_gpu = last ? last->on_gpu : runs_newest(runs)->view.on_gpu;
    size_t room = last ? (size_t)last->row_count : 0;
    bool any_backend = false;
    for (int i = 0; i < runs->count; i++) {
        room += (size_t)runs->items[i].view.row_count;
        any_backend |= runs->items[i].view.on_gpu != on_gpu;
    }
    struct matches matches = {.all = allocate(room, sizeof *matches.all)};
    for (int i = 0; i < runs->count; i++)
        collect(&matches, &runs->items[i].view, i, any_backend);
    if (last)
        collect(&matches, last, runs->count, any_backend);
    qsort(matches.all, (size_t)matches.total, sizeof *matches.all, by_key);

    matches.items = allocate((size_t)matches.total, sizeof *matches.items);
    for (int i = 0; i < matches.total; i++) {
        const struct match_item *now = &matches.all[i];
        /* Two results of one run have one key only if they differ in GPUs or cores. */
        if (i == 0 || strcmp(now[-1].key, now->key) != 0 || now[-1].run == now->run)
            matches.items[matches.count++].items = now;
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
