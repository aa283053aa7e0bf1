#include "pure/judge/slow/culprits.h"

#include <math.h>
#include <stdlib.h>

#include "pure/judge/slow/groups.h"
#include "pure/report/describe.h"
#include "pure/report/families.h"
#include "pure/report/id.h"
#include "shared/base/slow.h"
#include "shared/base/text.h"

/* MPI shares its cores and memory with all else, so sound groups differ more than on NCCL. */
#define MARGIN_ON_MPI 0.4

/* The arrays are by rank. A node's item is at its lowest rank. */
struct search {
    const struct view *view;
    struct group_set set;
    struct shortfall *gpus, *nodes; /* what the current set shows to be slow */
    bool *gpu_named, *node_named;   /* in any set, since each is named only once */
    cJSON *culprits;
};

static struct description describe_rank(const struct view_rank *rank)
{
    struct description out;
    TEXT_SET(out.text, "rank %d on %s", rank->number, rank->host);
    if (*rank->pci)
        TEXT_ADD(out.text, " (GPU %s)", rank->pci);
    return out;
}

struct culprit {
    const char *kind, *who;
    cJSON *hosts, *ranks;        /* add_culprit takes them over */
    const struct view_rank *gpu; /* NULL for the other kinds */
};

static void add_culprit(struct search *search, struct culprit culprit, struct shortfall found)
{
    const struct row *row = found.group->row;
    const struct view_group *group = found.group->measured;
    char text[768];
    TEXT_SET(text, "%s is slow: %s reaches %s in the group \"%s\", where similar groups reach %s",
             culprit.who, row->label, describe_rate(group->value, "GB/s").text, group->name,
             describe_rate(found.expected, "GB/s").text);
    cJSON *out = json_add_object(search->culprits, NULL);
    json_add_text(out, "kind", culprit.kind);
    cJSON_AddItemToObject(out, "hosts", culprit.hosts);
    cJSON_AddItemToObject(out, "ranks", culprit.ranks);
    json_add_text(out, "uuid", culprit.gpu ? culprit.gpu->uuid : NULL);
    json_add_text(out, "pci", culprit.gpu ? culprit.gpu->pci : NULL);
    json_add_figure(out, "value", group->value);
    json_add_figure(out, "expected", found.expected);
    json_add_text(out, "unit", row->unit);
    json_add_text(out, "id", row->id);
    json_add_text(out, "text", text);
}

static void name_gpu(struct search *search, const struct view_rank *rank)
{
    if (search->gpu_named[rank->number])
        return;
    search->gpu_named[rank->number] = true;
    const struct description who = describe_rank(rank);
    const struct culprit culprit = {.kind = "gpu",
                                    .who = who.text,
                                    .hosts = cJSON_CreateStringArray(&rank->host, 1),
                                    .ranks = cJSON_CreateIntArray(&rank->number, 1),
                                    .gpu = rank};
    add_culprit(search, culprit, search->gpus[rank->number]);
}

static void name_node(struct search *search, int node)
{
    if (search->node_named[node])
        return;
    search->node_named[node] = true;
    const char *host = view_rank_numbered(search->view, node)->host;
    char who[256];
    TEXT_SET(who, "node %s", host);
    const struct culprit culprit = {.kind = "node",
                                    .who = who,
                                    .hosts = cJSON_CreateStringArray(&host, 1),
                                    .ranks = cJSON_CreateArray()};
    for (int i = node; i < search->view->rank_end; i++)
        if (view_rank_numbered(search->view, i) &&
            view_rank_numbered(search->view, i)->node == node)
            json_add_count(culprit.ranks, NULL, i);
    add_culprit(search, culprit, search->nodes[node]);
}

/* `kind` is "link" or "rail". */
static void name_group(struct search *search, const char *kind, struct shortfall found)
{
    const struct group *group = found.group;
    const struct view_group *measured = group->measured;
    const cJSON *ranks = json_member(measured->json, "ranks"), *earlier = NULL;
    cJSON_ArrayForEach (earlier, search->culprits)
        if (json_is(earlier, "kind", kind) &&
            cJSON_Compare(json_member(earlier, "ranks"), ranks, true))
            return;
    char who[512];
    if (group->row->grouping_kind == GROUPS_RAIL)
        TEXT_SET(who, "%s", measured->name);
    else if (group->row->grouping_kind == GROUPS_NODE_PAIRS)
        TEXT_SET(who, "the link between %s", measured->name);
    else
        TEXT_SET(who, "the link between %s and %s",
                 describe_rank(view_rank_numbered(search->view, group->first_rank)).text,
                 describe_rank(view_rank_numbered(search->view, group->last_rank)).text);
    const struct culprit culprit = {
        .kind = kind,
        .who = who,
        .hosts = cJSON_CreateStringArray(measured->hosts, measured->host_count),
        .ranks = cJSON_Duplicate(ranks, true)};
    add_culprit(search, culprit, found);
}

static void keep_first(struct shortfall *known, struct shortfall found)
{
    if (!known->group)
        *known = found;
}

static void judge_pairs(struct search *search, enum grouping_kind kind, bool across_nodes)
{
    struct pair_findings findings = groups_judge_pairs(&search->set, kind, across_nodes);
    struct shortfall *ends = kind == GROUPS_NODE_PAIRS ? search->nodes : search->gpus;
    for (int i = 0; i < search->view->rank_end; i++)
        keep_first(&ends[i], findings.ends[i]);
    for (int i = 0; i < findings.link_count; i++)
        name_group(search, "link", findings.links[i]);
    pair_findings_free(&findings);
}

static void judge_nodes(struct search *search)
{
    struct shortfall *slow = NULL;
    const int count = groups_find_slow(&search->set, GROUPS_NODE, &slow);
    for (int i = 0; i < count; i++) {
        const int node = view_rank_numbered(search->view, slow[i].group->first_rank)->node;
        keep_first(&search->nodes[node], slow[i]);
    }
    free(slow);
}

/* The GPU that is on both a slow rail and a slow node explains both. With several slow rails and
 * several slow nodes, that GPU cannot be told, so the nodes are named. */
static void judge_rails(struct search *search)
{
    struct shortfall *rails = NULL;
    const int slow_rails = groups_find_slow(&search->set, GROUPS_RAIL, &rails);
    int slow_nodes = 0;
    for (int node = 0; node < search->view->rank_end; node++)
        slow_nodes += search->nodes[node].group != NULL;
    for (int i = 0; i < slow_rails; i++) {
        const struct view_group *rail = rails[i].group->measured;
        bool explained = false;
        for (int j = 0; j < rail->rank_count; j++) {
            const int rank = rail->ranks[j];
            const bool on_slow_node =
                search->nodes[view_rank_numbered(search->view, rank)->node].group;
            if (on_slow_node && (slow_rails == 1 || slow_nodes == 1))
                keep_first(&search->gpus[rank], rails[i]);
            explained |= on_slow_node || search->gpus[rank].group;
        }
        if (!explained)
            name_group(search, "rail", rails[i]);
    }
    free(rails);
}

/* A node is named if it has several GPUs and all are slow, or if it is slow and no GPU stands out.
 */
static void name_gpus_and_nodes(struct search *search)
{
    const struct view *view = search->view;
    struct {
        int gpus, slow_gpus;
    } *counts = allocate((size_t)view->rank_end, sizeof *counts);
    for (int i = 0; i < view->rank_end; i++) {
        if (!view_rank_numbered(view, i))
            continue;
        counts[view_rank_numbered(view, i)->node].gpus++;
        counts[view_rank_numbered(view, i)->node].slow_gpus += search->gpus[i].group != NULL;
    }
    for (int i = 0; i < view->rank_end; i++) {
        if (!view_rank_numbered(view, i))
            continue;
        const int node = view_rank_numbered(view, i)->node, slow_gpus = counts[node].slow_gpus;
        if (slow_gpus > 1 && slow_gpus == counts[node].gpus) {
            keep_first(&search->nodes[node], search->gpus[i]);
            name_node(search, node);
        } else if (slow_gpus == 0 && search->nodes[node].group) {
            name_node(search, node);
        } else if (search->gpus[i].group) {
            name_gpu(search, view_rank_numbered(view, i));
        }
    }
    free(counts);
}

static void add_group(struct group_set *set, const struct row *row,
                      const struct view_group *measured)
{
    if (measured->rank_count < 2 || measured->host_count == 0 || !(measured->value > 0))
        return;
    for (int i = 0; i < measured->rank_count; i++)
        if (!view_rank_numbered(set->view, measured->ranks[i]))
            return;
    struct group group = {.measured = measured,
                          .row = row,
                          .first_rank = measured->ranks[0],
                          .last_rank = measured->ranks[measured->rank_count - 1],
                          .fastest = measured->value};
    for (int i = 0; i < measured->sample_count; i++)
        group.fastest = fmax(group.fastest, measured->samples[i]);
    set->groups[set->count++] = group;
}

/* The caller frees its groups. */
static struct group_set collect_groups(const struct view *view, struct family family)
{
    size_t room = 0;
    for (int i = 0; i < family.count; i++)
        room += (size_t)family.rows[i]->group_count;
    const bool on_nccl = strcmp(family.rows[0]->transport, "nccl") == 0;
    struct group_set set = {.view = view,
                            .groups = allocate(room, sizeof *set.groups),
                            .margin = on_nccl ? SLOW_MARGIN : MARGIN_ON_MPI};
    for (int i = 0; i < family.count; i++)
        for (int j = 0; j < family.rows[i]->group_count; j++)
            add_group(&set, family.rows[i], &family.rows[i]->groups[j]);
    return set;
}

static void judge_family(struct search *search, struct family family)
{
    const size_t ranks = (size_t)search->view->rank_end;
    search->set = collect_groups(search->view, family);
    search->gpus = allocate(ranks, sizeof *search->gpus);
    search->nodes = allocate(ranks, sizeof *search->nodes);
    judge_pairs(search, GROUPS_GPU_PAIRS, false);
    judge_pairs(search, GROUPS_GPU_PAIRS, true);
    judge_pairs(search, GROUPS_NODE_PAIRS, true);
    judge_nodes(search);
    judge_rails(search);
    name_gpus_and_nodes(search);
    free(search->set.groups);
    free(search->gpus);
    free(search->nodes);
}

bool groups_can_be_judged(const struct row *row)
{
    const int devices = row->gpus ? row->gpus : row->cores;
    return row->group_count > 0 && row->status == ROW_OK && devices >= row->ranks;
}

/* Results that differ only in their grouping are judged together. */
static void key_before_grouping(const struct row *row, char *key, size_t size)
{
    const size_t length = id_length_before(row->id, "groups");
    if (groups_can_be_judged(row) && length < strlen(row->id))
        text_format(key, size, "%.*s", (int)length, row->id);
}

cJSON *culprits_find(const cJSON *report)
{
    struct view view = view_make(report);
    struct families families = families_make(&view, key_before_grouping);
    struct search search = {.view = &view,
                            .gpu_named = allocate((size_t)view.rank_end, sizeof(bool)),
                            .node_named = allocate((size_t)view.rank_end, sizeof(bool)),
                            .culprits = cJSON_CreateArray()};
    for (int i = 0; i < families.count; i++)
        judge_family(&search, families.items[i]);
    free(search.gpu_named);
    free(search.node_named);
    families_free(&families);
    view_free(&view);
    return search.culprits;
}
