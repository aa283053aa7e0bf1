#include "pure/judge/slow/culprits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/slow/groups.h"
#include "pure/report/describe.h"
#include "pure/report/format.h"
#include "shared/base/text.h"

/* Host MPI shares its cores and memory with all else on the node, and varies more. */
#define SLOW_ON_NCCL 0.85
#define SLOW_ON_MPI 0.6

struct inquiry {
    struct family family;
    struct shortfall *gpus, *nodes; /* by rank, and by a node's lowest rank */
    cJSON *culprits;
    bool *named; /* two for each rank, as a GPU and as a node: one mention serves all families */
};

static const char *host_of(const struct inquiry *q, int rank)
{
    return json_text(q->family.ranks[rank].json, "host");
}

static void describe_rank(const struct inquiry *q, int rank, char *out, size_t size)
{
    const char *pci = json_text(json_member(q->family.ranks[rank].json, "device"), "pci");
    text_append(out, size, "rank %d on %s%s%s%s", rank, host_of(q, rank), *pci ? " (GPU " : "", pci,
                *pci ? ")" : "");
}

static void add_culprit(struct inquiry *q, const char *kind, const char *who, cJSON *hosts,
                        cJSON *ranks, struct shortfall found)
{
    const cJSON *result = found.group->result, *device = NULL;
    char text[768];
    if (strcmp(kind, "gpu") == 0)
        device = json_member(q->family.ranks[ranks->child->valueint].json, "device");
    TEXT_SET(text, "%s is slow: %s reaches %s in the group \"%s\", where similar groups reach %s",
             who, json_text(result, "label"), describe_rate(found.group->value, "GB/s").text,
             json_text(found.group->json, "name"), describe_rate(found.expected, "GB/s").text);
    cJSON *out = json_add_object(q->culprits, NULL);
    json_add_text(out, "kind", kind);
    cJSON_AddItemToObject(out, "hosts", hosts);
    cJSON_AddItemToObject(out, "ranks", ranks);
    json_add_text(out, "uuid", json_text(device, "uuid"));
    json_add_text(out, "pci", json_text(device, "pci"));
    json_add_figure(out, "value", found.group->value);
    json_add_figure(out, "expected", found.expected);
    json_add_text(out, "unit", json_text(result, "unit"));
    json_add_text(out, "id", json_text(result, "id"));
    json_add_text(out, "text", text);
}

static void name_unit(struct inquiry *q, int rank, bool whole_node)
{
    char who[256] = "";
    cJSON *ranks = cJSON_CreateArray();
    for (int i = rank; i < (whole_node ? q->family.rank_count : rank + 1); i++)
        if (i == rank || (q->family.ranks[i].json && q->family.ranks[i].node == rank))
            json_add_count(ranks, NULL, i);
    if (whole_node)
        TEXT_SET(who, "node %s", host_of(q, rank));
    else
        describe_rank(q, rank, who, sizeof who);
    add_culprit(q, whole_node ? "node" : "gpu", who,
                cJSON_CreateStringArray((const char *[]){host_of(q, rank)}, 1), ranks,
                (whole_node ? q->nodes : q->gpus)[rank]);
}

static void name_group(struct inquiry *q, const char *kind, struct shortfall found)
{
    const struct group *group = found.group;
    const cJSON *ranks = json_member(group->json, "ranks"), *earlier = NULL;
    char who[512] = "the link between ";
    cJSON_ArrayForEach (earlier, q->culprits)
        if (json_is(earlier, "kind", kind) &&
            cJSON_Compare(json_member(earlier, "ranks"), ranks, true))
            return;
    if (group->kind == GROUPS_GPU_PAIRS) {
        describe_rank(q, group->first, who, sizeof who);
        TEXT_ADD(who, " and ");
        describe_rank(q, group->last, who, sizeof who);
    } else {
        TEXT_SET(who, "%s%s", group->kind == GROUPS_RAIL ? "" : "the link between ",
                 json_text(group->json, "name"));
    }
    add_culprit(q, kind, who, cJSON_Duplicate(json_member(group->json, "hosts"), true),
                cJSON_Duplicate(ranks, true), found);
}

static void note(struct shortfall *known, struct shortfall found)
{
    if (!known->group)
        *known = found;
}

static void judge_pairs(struct inquiry *q, enum grouping_kind kind, bool across_nodes)
{
    struct pair_findings findings = groups_judge_pairs(&q->family, kind, across_nodes);
    for (int unit = 0; unit < q->family.rank_count; unit++)
        note(&(kind == GROUPS_NODE_PAIRS ? q->nodes : q->gpus)[unit], findings.units[unit]);
    for (int i = 0; i < findings.link_count; i++)
        name_group(q, "link", findings.links[i]);
    pair_findings_free(&findings);
}

/* A slow rail meets a slow node in one GPU. Where there are several of both, they do not say which
 * meets which, and the nodes stay named. */
static void judge_rails(struct inquiry *q)
{
    struct shortfall *rails = NULL;
    const int count = groups_find_slow(&q->family, GROUPS_RAIL, &rails);
    int slow_nodes = 0;
    for (int node = 0; node < q->family.rank_count; node++)
        slow_nodes += q->nodes[node].group != NULL;
    for (int i = 0; i < count; i++) {
        const cJSON *member = NULL;
        bool explained = false;
        cJSON_ArrayForEach (member, json_member(rails[i].group->json, "ranks")) {
            const int rank = member->valueint;
            const bool on_slow_node = q->nodes[q->family.ranks[rank].node].group;
            if (on_slow_node && (count == 1 || slow_nodes == 1))
                note(&q->gpus[rank], rails[i]);
            explained |= on_slow_node || q->gpus[rank].group;
        }
        if (!explained)
            name_group(q, "rail", rails[i]);
    }
    free(rails);
}

/* A node is named if all its GPUs are slow, or if nothing tells which. */
static void name_units(struct inquiry *q)
{
    const int total = q->family.rank_count;
    struct {
        int ranks, slow;
    } *nodes = allocate((size_t)total, sizeof *nodes);
    for (int rank = 0; rank < total; rank++) {
        const int node = q->family.ranks[rank].node;
        nodes[node].ranks += q->family.ranks[rank].json != NULL;
        nodes[node].slow += q->gpus[rank].group != NULL;
    }
    for (int rank = 0; rank < total; rank++) {
        const int node = q->family.ranks[rank].node;
        const bool whole = nodes[node].slow
                               ? nodes[node].slow == nodes[node].ranks && nodes[node].slow > 1
                               : q->nodes[node].group != NULL;
        if (whole)
            note(&q->nodes[node], q->gpus[rank]);
        bool *named = &q->named[whole ? 2 * node + 1 : 2 * rank];
        if (!*named && (whole ? q->nodes[node].group : q->gpus[rank].group)) {
            name_unit(q, whole ? node : rank, whole);
            *named = true;
        }
    }
    free(nodes);
}

static void judge_family(struct inquiry *q)
{
    struct shortfall *slow = NULL;
    memset(q->gpus, 0, (size_t)q->family.rank_count * sizeof *q->gpus);
    memset(q->nodes, 0, (size_t)q->family.rank_count * sizeof *q->nodes);
    judge_pairs(q, GROUPS_GPU_PAIRS, false);
    judge_pairs(q, GROUPS_GPU_PAIRS, true);
    judge_pairs(q, GROUPS_NODE_PAIRS, true);
    const int count = groups_find_slow(&q->family, GROUPS_NODE, &slow);
    for (int i = 0; i < count; i++)
        note(&q->nodes[q->family.ranks[slow[i].group->first].node], slow[i]);
    free(slow);
    judge_rails(q);
    name_units(q);
}

/* False for a group that names a rank which the report does not have. */
static bool read_group(const struct family *family, const cJSON *json, struct group *group)
{
    const cJSON *item = NULL;
    group->json = json;
    group->value = group->fastest = json_number(json, "value");
    cJSON_ArrayForEach (item, json_member(json, "samples"))
        group->fastest = fmax(group->fastest, item->valuedouble);
    cJSON_ArrayForEach (item, json_member(json, "ranks")) {
        if (item->valueint < 0 || item->valueint >= family->rank_count ||
            !family->ranks[item->valueint].json)
            return false;
        group->first = group->size++ ? group->first : item->valueint;
        group->last = item->valueint;
    }
    return group->size > 1 && group->value > 0 && cJSON_IsArray(json_member(json, "hosts"));
}

static void add_groups(struct family *family, const cJSON *result)
{
    const cJSON *groups = json_member(result, "groups"), *json = NULL;
    const int kind = text_index(grouping_names, json_text(result, "grouping"));
    family->groups =
        reallocate(family->groups, (size_t)family->count + (size_t)cJSON_GetArraySize(groups),
                   sizeof *family->groups);
    cJSON_ArrayForEach (json, groups) {
        struct group group = {.result = result, .kind = (enum grouping_kind)kind};
        if (kind >= 0 && read_group(family, json, &group))
            family->groups[family->count++] = group;
    }
}

bool groups_can_be_judged(const cJSON *result)
{
    return json_member(result, "groups") && json_is(result, "status", "ok") &&
           (json_int(result, "gpus") ? json_int(result, "gpus") : json_int(result, "cores")) >=
               json_int(result, "ranks");
}

static bool same_family(const cJSON *a, const cJSON *b)
{
    const char *id = json_text(a, "id"), *end = strstr(id, "/groups=");
    return end && strncmp(id, json_text(b, "id"), (size_t)(end - id) + strlen("/groups=")) == 0;
}

static void judge_families(struct inquiry *q, const cJSON *results)
{
    bool *taken = allocate((size_t)cJSON_GetArraySize(results), sizeof *taken);
    int first = 0;
    for (const cJSON *result = results ? results->child : NULL; result;
         result = result->next, first++) {
        if (taken[first] || !groups_can_be_judged(result))
            continue;
        q->family.count = 0;
        q->family.threshold = json_is(result, "transport", "nccl") ? SLOW_ON_NCCL : SLOW_ON_MPI;
        int i = first;
        for (const cJSON *other = result; other; other = other->next, i++) {
            if (!taken[i] && same_family(result, other) && groups_can_be_judged(other)) {
                taken[i] = true;
                add_groups(&q->family, other);
            }
        }
        judge_family(q);
    }
    free(taken);
}

static int by_host(const void *first, const void *second)
{
    const cJSON *a = *(const cJSON *const *)first, *b = *(const cJSON *const *)second;
    const int order = strcmp(json_text(a, "host"), json_text(b, "host"));
    return order ? order : json_int(a, "rank") - json_int(b, "rank");
}

static struct ranked *read_ranks(const cJSON *list, int *total)
{
    const cJSON **sorted = allocate((size_t)cJSON_GetArraySize(list), sizeof(cJSON *)),
                *item = NULL;
    int count = 0;
    cJSON_ArrayForEach (item, list) {
        const int rank = json_int(item, "rank");
        if (rank < 0 || rank >= LANES_MAX)
            continue;
        sorted[count++] = item;
        *total = rank < *total ? *total : rank + 1;
    }
    qsort(sorted, (size_t)count, sizeof(cJSON *), by_host);
    struct ranked *ranks = allocate((size_t)*total, sizeof *ranks);
    for (int i = 0, node = 0; i < count; i++) {
        if (i == 0 || !json_is(sorted[i], "host", json_text(sorted[i - 1], "host")))
            node = json_int(sorted[i], "rank");
        ranks[json_int(sorted[i], "rank")] = (struct ranked){sorted[i], node};
    }
    free(sorted);
    return ranks;
}

cJSON *culprits_find(const cJSON *report)
{
    int total = 0;
    struct ranked *ranks = read_ranks(json_member(report, "ranks"), &total);
    struct inquiry q = {{ranks, total},
                        allocate((size_t)total, sizeof *q.gpus),
                        allocate((size_t)total, sizeof *q.nodes),
                        cJSON_CreateArray(),
                        allocate(2 * (size_t)total, sizeof *q.named)};
    judge_families(&q, json_member(report, "results"));
    free(q.family.groups);
    free(q.gpus);
    free(q.nodes);
    free(q.named);
    free(ranks);
    return q.culprits;
}
