#include "pure/report/history.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/statistics.h"

enum { EMPTY_NIGHTS_MAX = 7 };

const char *const verdict_names[] = {"", "PASS", "UNTESTED", "FAIL", NULL};

static struct night *append_night(struct history *history, int day)
{
    history->nights = grow_array(history->nights, history->night_count, sizeof *history->nights);
    history->nights[history->night_count] = (struct night){.day = day};
    return &history->nights[history->night_count++];
}

struct night *history_add_night(struct history *history, int day)
{
    const int later = history->night_count ? history->nights[history->night_count - 1].day : day;
    for (int empty = later - 1; empty > day && later - empty <= EMPTY_NIGHTS_MAX; empty--)
        append_night(history, empty);
    return append_night(history, day);
}

static int by_host(const void *a, const void *b)
{
    return strverscmp(((const struct history_node *)a)->host,
                      ((const struct history_node *)b)->host);
}

struct history_node *history_node(struct history *history, const char *host)
{
    struct history_node **known =
        tfind(&(struct history_node){.host = (char *)host}, &history->node_tree, by_host);
    if (known)
        return *known;
    struct history_node *node = allocate(1, sizeof *node);
    node->host = duplicate(host);
    allocated(tsearch(node, &history->node_tree, by_host));
    history->nodes = grow_array(history->nodes, history->node_count, sizeof(struct history_node *));
    return history->nodes[history->node_count++] = node;
}

struct measure *history_measure(struct history *history, struct measure like)
{
    for (int i = 0; i < history->measure_count; i++)
        if (strcmp(history->measures[i]->key, like.key) == 0)
            return history->measures[i];
    struct measure *measure = allocate(1, sizeof *measure);
    *measure = (struct measure){.key = duplicate(like.key),
                                .test = like.test,
                                .label = duplicate(like.label),
                                .setting = duplicate(like.setting)};
    history->measures =
        grow_array(history->measures, history->measure_count, sizeof(struct measure *));
    return history->measures[history->measure_count++] = measure;
}

/* A GPU is known by its UUID, so that one which replaces another starts anew. */
static int by_part(const void *first, const void *second)
{
    const struct track *a = first, *b = second;
    if (a->node != b->node)
        return strverscmp(a->node ? a->node->host : "", b->node ? b->node->host : "");
    if (*a->uuid || *b->uuid)
        return strcmp(a->uuid, b->uuid);
    return a->device != b->device ? a->device - b->device : strcmp(a->pci, b->pci);
}

struct track *measure_track(struct measure *measure, struct track like)
{
    struct track **known = tfind(&like, &measure->track_tree, by_part);
    if (known)
        return *known;
    struct track *track = allocate(1, sizeof *track);
    *track = like;
    track->uuid = duplicate(like.uuid);
    track->pci = duplicate(like.pci);
    allocated(tsearch(track, &measure->track_tree, by_part));
    measure->tracks = grow_array(measure->tracks, measure->track_count, sizeof(struct track *));
    return measure->tracks[measure->track_count++] = track;
}

void history_add_verdict(struct history *history, struct history_node *node, struct node_night said)
{
    said.night = history->night_count - 1;
    history->nights[said.night].counts[said.verdict]++;
    node->nights = grow_array(node->nights, node->night_count, sizeof said);
    node->nights[node->night_count++] = said;
}

void history_add_figure(const struct history *history, struct track *track, double value)
{
    const struct reading_of_night point = {history->night_count - 1, (float)value};
    struct reading_of_night *last = track->count ? &track->points[track->count - 1] : NULL;
    if (last && last->night == point.night) {
        last->value = fmaxf(last->value, point.value);
        return;
    }
    track->points = grow_array(track->points, track->count, sizeof point);
    track->points[track->count++] = point;
}

static void reverse(void *items, int count, size_t size)
{
    char *spare = allocate(1, size);
    for (int i = 0; i < count / 2; i++) {
        char *a = (char *)items + (size_t)i * size;
        char *b = (char *)items + (size_t)(count - 1 - i) * size;
        memcpy(spare, a, size);
        memcpy(a, b, size);
        memcpy(b, spare, size);
    }
    free(spare);
}

static void summarise(struct measure *measure, int nights)
{
    double *values = allocate((size_t)measure->track_count, sizeof *values);
    int *next = allocate((size_t)measure->track_count, sizeof *next);
    measure->lowest = allocate(3 * (size_t)nights, sizeof(double));
    measure->usual = measure->lowest + nights;
    measure->highest = measure->usual + nights;
    for (int night = 0; night < nights; night++) {
        int count = 0;
        for (int i = 0; i < measure->track_count; i++) {
            const struct track *track = measure->tracks[i];
            if (next[i] < track->count && track->points[next[i]].night == night)
                values[count++] = track->points[next[i]++].value;
        }
        sort_ascending(values, count);
        measure->lowest[night] = count ? values[0] : NAN;
        measure->usual[night] = count ? values[count / 2] : NAN;
        measure->highest[night] = count ? values[count - 1] : NAN;
        if (count && !measure->night_count++)
            measure->first_night = night;
        if (count)
            measure->last_night = night;
    }
    free(next);
    free(values);
}

static int tracks_in_order(const void *a, const void *b)
{
    return by_part(*(struct track *const *)a, *(struct track *const *)b);
}

static void finish_measure(struct measure *measure, int nights)
{
    for (int i = 0; i < measure->track_count; i++) {
        struct track *track = measure->tracks[i];
        reverse(track->points, track->count, sizeof *track->points);
        for (int j = 0; j < track->count; j++)
            track->points[j].night = nights - 1 - track->points[j].night;
    }
    qsort(measure->tracks, (size_t)measure->track_count, sizeof(struct track *), tracks_in_order);
    summarise(measure, nights);
}

static int nodes_in_order(const void *a, const void *b)
{
    return by_host(*(struct history_node *const *)a, *(struct history_node *const *)b);
}

static int measures_in_order(const void *first, const void *second)
{
    const struct measure *a = *(struct measure *const *)first,
                         *b = *(struct measure *const *)second;
    return a->test != b->test ? ORDER(a->test, b->test) : strverscmp(a->key, b->key);
}

void history_finish(struct history *history)
{
    const int nights = history->night_count;
    reverse(history->nights, nights, sizeof *history->nights);
    for (int i = 0; i < history->node_count; i++) {
        struct history_node *node = history->nodes[i];
        reverse(node->nights, node->night_count, sizeof *node->nights);
        for (int j = 0; j < node->night_count; j++)
            node->nights[j].night = nights - 1 - node->nights[j].night;
    }
    for (int i = 0; i < history->measure_count; i++)
        finish_measure(history->measures[i], nights);
    if (history->node_count)
        qsort(history->nodes, (size_t)history->node_count, sizeof(struct history_node *),
              nodes_in_order);
    if (history->measure_count)
        qsort(history->measures, (size_t)history->measure_count, sizeof(struct measure *),
              measures_in_order);
}

static void free_track(void *item)
{
    struct track *track = item;
    free(track->uuid);
    free(track->pci);
    free(track->points);
    free(track);
}

static void free_measure(struct measure *measure)
{
    tdestroy(measure->track_tree, free_track);
    free(measure->tracks);
    free(measure->lowest);
    free(measure->key);
    free(measure->label);
    free(measure->setting);
    free(measure);
}

static void free_node(void *item)
{
    struct history_node *node = item;
    for (int i = 0; i < node->night_count; i++)
        free(node->nights[i].why);
    cJSON_Delete(node->latest);
    words_free(&node->uuids);
    free(node->uncleared);
    free(node->nights);
    free(node->host);
    free(node);
}

void history_close(struct history *history)
{
    for (int i = 0; i < history->night_count; i++) {
        free(history->nights[i].path);
        free(history->nights[i].versions);
        free(history->nights[i].problem);
        words_free(&history->nights[i].labels);
    }
    for (int i = 0; i < history->measure_count; i++)
        free_measure(history->measures[i]);
    tdestroy(history->node_tree, free_node);
    free(history->nights);
    free(history->nodes);
    free(history->measures);
    free(history->drifts);
    cJSON_Delete(history->labels);
    words_free(&history->unread);
    words_free(&history->others);
    *history = (struct history){0};
}
