/* Which of a report's figures say something about one GPU, one node or the cluster. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/accept/fleet.h"

/* Samples that lie this close show that no single round was disturbed. */
#define STEADY_SPREAD 0.05

/* Sharing a device, spilling, or a detour through the host would make the hardware look slow. */
static bool shows_hardware(const cJSON *result, enum test test, bool on_gpu)
{
    const int ranks = json_int(result, "ranks");
    const bool unshared =
        on_gpu ? json_int(result, "gpus") == ranks : json_int(result, "cores") >= ranks;
    const bool copies = test == TEST_H2D || test == TEST_D2H;
    const char *transport = json_text(result, "transport");
    return unshared && json_int(result, "streams") <= 1 &&
           json_is(result, "mode", test == TEST_PEER ? "single" : "multi") &&
           !json_is(result, "scaling", "strong") &&
           !(json_number(json_member(result, "memory"), "spilled_bytes") > 0) &&
           (!*transport || strcmp(transport, on_gpu ? "nccl" : "mpi") == 0) &&
           (!copies || json_member(result, "alone") || ranks == json_int(result, "nodes"));
}

/* A sample lasts until the slowest rank has finished, so it vouches for every rank's round. */
static bool is_steady(const cJSON *result, const cJSON *samples)
{
    const cJSON *sample = NULL;
    double low = INFINITY, high = 0;
    cJSON_ArrayForEach (sample, samples) {
        low = fmin(low, sample->valuedouble);
        high = fmax(high, sample->valuedouble);
    }
    return json_int(result, "rounds") > 1 && cJSON_GetArraySize(samples) > 1 &&
           !json_member(result, "alone") && high - low <= STEADY_SPREAD * low;
}

static void add(struct fleet *fleet, struct figure figure)
{
    const int count = fleet->figure_count;
    if (!(figure.value > 0 && isfinite(figure.value)))
        return;
    if (figure.device)
        figure.device->measured |= TEST_BIT(figure.kind.test);
    if (figure.node) {
        const enum test test = figure.kind.test;
        figure.node->largest[test] = fmax(figure.node->largest[test], figure.kind.size);
        figure.node->fastest[test] = fmax(figure.node->fastest[test], figure.value);
    }
    if (!(count & (count - 1)))
        fleet->figures = reallocate(fleet->figures, count ? 2 * (size_t)count : 1, sizeof figure);
    figure.order = count;
    fleet->figures[fleet->figure_count++] = figure;
}

/* A slow GPU slows its every copy, but only one of each other GPU's: so each is judged by its best,
 * in the direction where that is lower. */
static void add_peers(struct fleet *fleet, struct figure figure)
{
    const cJSON *lanes = json_member(figure.result, "per_rank"), *lane = NULL, *pair = NULL;
    int top = 0;
    cJSON_ArrayForEach (lane, lanes)
        top = (int)fmax(top, fmin(json_int(lane, "rank"), 1 << 20));
    double(*best)[2] = allocate((size_t)top + 1, sizeof *best);
    cJSON_ArrayForEach (pair, json_member(figure.result, "pairs")) {
        const int ends[] = {json_int(pair, "from"), json_int(pair, "to")};
        for (int i = 0; i < 2; i++)
            if (ends[i] >= 0 && ends[i] <= top)
                best[ends[i]][i] = fmax(best[ends[i]][i], json_number(pair, "value"));
    }
    cJSON_ArrayForEach (figure.lane, lanes) {
        const int rank = json_int(figure.lane, "rank");
        figure.node = fleet_node(fleet, json_text(figure.lane, "host"));
        figure.device = node_device(figure.node, figure.lane);
        if (!figure.device || rank < 0 || rank > top)
            continue;
        figure.kind.model = figure.device->name;
        figure.kind.gpus = node_width(figure.node);
        figure.value = fmin(best[rank][0], best[rank][1]);
        add(fleet, figure);
    }
    free(best);
}

static void add_lanes(struct fleet *fleet, struct figure figure)
{
    figure.steady = is_steady(figure.result, json_member(figure.result, "samples")) ||
                    json_member(figure.result, "burn");
    cJSON_ArrayForEach (figure.lane, json_member(figure.result, "per_rank")) {
        figure.node = fleet_node(fleet, json_text(figure.lane, "host"));
        figure.device = node_device(figure.node, figure.lane);
        if (!figure.device)
            continue;
        figure.kind.model = figure.device->name;
        figure.value = json_number(figure.lane, "value");
        add(fleet, figure);
    }
}

static struct node *named_node(const struct fleet *fleet, const cJSON *name)
{
    return cJSON_IsString(name) ? fleet_node(fleet, name->valuestring) : NULL;
}

static void add_node(struct fleet *fleet, struct figure figure, struct node *node, int gpus)
{
    figure.node = node;
    figure.kind.model = node_model(node);
    figure.kind.gpus = gpus;
    if (figure.value > 0 && (figure.partner || gpus >= node_width(node)))
        node->measured |= TEST_BIT(figure.kind.test);
    if (figure.value > 0 && figure.partner && gpus / 2 > node->paired)
        node->paired = gpus / 2;
    /* A pair is as fast as its slower kind of node, which says nothing about the other. */
    if (!figure.partner || !figure.partner->reported || nodes_are_alike(figure.partner, node))
        add(fleet, figure);
}

static void add_groups(struct fleet *fleet, struct figure figure)
{
    const cJSON *group = NULL;
    cJSON_ArrayForEach (group, json_member(figure.result, "groups")) {
        const cJSON *hosts = json_member(group, "hosts");
        struct node *nodes[] = {named_node(fleet, cJSON_GetArrayItem(hosts, 0)),
                                named_node(fleet, cJSON_GetArrayItem(hosts, 1))};
        figure.value = json_number(group, "value");
        figure.steady = is_steady(figure.result, json_member(group, "samples"));
        for (int i = 0; i < 2; i++) {
            figure.partner = nodes[1 - i];
            if (nodes[i] && nodes[i]->reported)
                add_node(fleet, figure, nodes[i], cJSON_GetArraySize(json_member(group, "ranks")));
        }
    }
}

static void add_whole(struct fleet *fleet, struct figure figure)
{
    const cJSON *lane = NULL;
    struct node *any = NULL;
    figure.value = json_number(figure.result, "value");
    figure.steady = is_steady(figure.result, json_member(figure.result, "samples"));
    figure.kind.gpus = json_int(figure.result, "ranks");
    const bool of_cluster = tests[figure.kind.test].scope == SCOPE_CLUSTER;
    cJSON_ArrayForEach (lane, json_member(figure.result, "per_rank")) {
        struct node *node = fleet_node(fleet, json_text(lane, "host"));
        any = any ? any : node;
        if (node && of_cluster)
            node->measured |= TEST_BIT(figure.kind.test);
    }
    if (any && of_cluster) {
        figure.kind.model = node_model(any);
        add(fleet, figure);
    } else if (any) {
        add_node(fleet, figure, any, figure.kind.gpus);
    }
}

void fleet_add_figures(struct fleet *fleet, const cJSON *report, const cJSON *result)
{
    const enum test test = test_of(result);
    const bool on_gpu = !json_is(report, "backend", "cpu");
    if (test == TEST_HEALTH || !json_is(result, "status", "ok") ||
        !shows_hardware(result, test, on_gpu))
        return;
    const cJSON *depth = cJSON_GetArrayItem(json_member(result, "shape"), 2);
    struct figure figure = {.kind = {test, "", json_text(result, "dtype"),
                                     fmax(0, json_number(result, "size")),
                                     depth ? depth->valuedouble : 0},
                            .report = report,
                            .result = result};
    if (test == TEST_TRAIN) {
        figure.kind.size = fmax(0, json_number(json_member(result, "model"), "parameters"));
        figure.kind.depth = json_int(result, "micro_batch");
    }
    if (!on_gpu)
        figure.kind.sharers = (int)fmin(
            1e6, fmax(0, json_number(result, "cores") / fmax(1, json_number(result, "nodes"))));
    if (test == TEST_PEER)
        add_peers(fleet, figure);
    else if (tests[test].scope == SCOPE_GPU)
        add_lanes(fleet, figure);
    else if (json_member(result, "groups"))
        add_groups(fleet, figure);
    else
        add_whole(fleet, figure);
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

int kind_compare(const struct kind *a, const struct kind *b)
{
    const int keys[] = {ORDER(a->test, b->test),      strcmp(a->model, b->model),
                        strcmp(a->dtype, b->dtype),   ORDER(a->size, b->size),
                        ORDER(a->depth, b->depth),    ORDER(a->gpus, b->gpus),
                        ORDER(a->sharers, b->sharers)};
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (keys[i])
            return keys[i];
    return 0;
}

static int by_subject(const void *first, const void *second)
{
    const struct figure *a = first, *b = second;
    const int kinds = kind_compare(&a->kind, &b->kind);
    return kinds                    ? kinds
           : a->node != b->node     ? ORDER(a->node, b->node)
           : a->device != b->device ? ORDER(a->device, b->device)
                                    : a->order - b->order;
}

/* One measurement may be in several files: the job's report and the nodes' own. */
static bool is_copy(const struct figure *a, const struct figure *b)
{
    return a->partner == b->partner && json_is(a->result, "id", json_text(b->result, "id")) &&
           a->value == b->value &&
           json_is(json_member(a->report, "run"), "when",
                   json_text(json_member(b->report, "run"), "when"));
}

void fleet_sort_figures(struct fleet *fleet)
{
    if (!fleet->figure_count)
        return;
    qsort(fleet->figures, (size_t)fleet->figure_count, sizeof *fleet->figures, by_subject);
    struct figure *kept = fleet->figures;
    for (const struct figure *f = kept; f < fleet->figures + fleet->figure_count; f++) {
        bool known = false;
        for (const struct figure *k = kept; !known && k-- > fleet->figures && k->node == f->node &&
                                            k->device == f->device &&
                                            kind_compare(&k->kind, &f->kind) == 0;)
            known = is_copy(k, f);
        if (known)
            continue;
        *kept = *f;
        kept->largest = !f->node || f->kind.size == f->node->largest[f->kind.test];
        kept++;
    }
    fleet->figure_count = (int)(kept - fleet->figures);
}
