/* The ids, labels and settings of results from nccl-tests. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "pure/import/nccl_kinds.h"
#include "pure/import/nccl_results.h"
#include "pure/report/grouping.h"
#include "pure/report/id.h"
#include "shared/base/text.h"

struct names {
    const char *workload, *variant, *dtype, *op;
    int root; /* -1 if it has none */
};

static struct names names_of(struct nccl_subject subject)
{
    const struct collective_kind *kind = subject.run->collective;
    const struct nccl_row *row = subject.row;
    struct names names = {.workload = kind ? kind->workload : "unknown",
                          .dtype = row ? row->type->ours : "none",
                          .root = kind && kind->rooted && row ? row->root : -1};
    if (kind && kind->reduces)
        names.op = row && row->op ? row->op : "sum";
    names.variant = names.op ? names.op : "none";
    return names;
}

const char *nccl_grouping(const struct nccl_writer *writer, const struct nccl_run *run)
{
    if (run->nodes == 2)
        return grouping_names[GROUPS_NODE_PAIRS];
    return run->nodes == 1 && writer->groups_nodes ? grouping_names[GROUPS_NODE] : NULL;
}

void nccl_make_id(const struct nccl_writer *writer, struct nccl_subject subject, char id[ID_MAX])
{
    const struct nccl_run *run = subject.run;
    const struct names names = names_of(subject);
    const char *grouping = nccl_grouping(writer, run);
    id[0] = '\0';
    id_add(id, "%s/%s/%s/size=%" PRIu64 "/multi/ranks=%d/gpus=%d/nodes=%d/streams=1/transport=nccl",
           names.workload, names.variant, names.dtype, subject.size, run->rank_count,
           run->rank_count, run->nodes);
    if (names.root > 0)
        id_add(id, "root=%d", names.root);
    if (subject.in_place)
        id_add(id, "in-place");
    if (run->graph)
        id_add(id, "graph");
    if (run->aggregated > 1)
        id_add(id, "aggregated=%d", run->aggregated);
    if (run->blocking)
        id_add(id, "blocking");
    if (run->groups > 1)
        id_add(id, "split=%dx%d%s", run->groups, run->group_ranks,
               run->group_spans_hosts ? "" : "-local");
    if (grouping)
        id_add(id, "groups=%s", grouping);
}

static void add_label(cJSON *out, struct nccl_subject subject, struct names names)
{
    char label[128];
    TEXT_SET(label, "%s", names.workload);
    if (names.op && strcmp(names.op, "sum") != 0)
        TEXT_ADD(label, " %s", names.op);
    if (subject.in_place)
        TEXT_ADD(label, " in place");
    if (subject.row && strcmp(names.dtype, "f32") != 0)
        TEXT_ADD(label, " %s", names.dtype);
    if (subject.size)
        TEXT_ADD(label, " %s", format_bytes(subject.size).text);
    json_add_text(out, "label", label);
}

cJSON *nccl_add_result(const struct nccl_writer *writer, struct nccl_subject subject,
                       const char *id)
{
    const struct nccl_run *run = subject.run;
    const struct names names = names_of(subject);
    cJSON *out = json_add_object(writer->results, NULL);
    json_add_text(out, "id", id);
    add_label(out, subject, names);
    json_add_text(out, "workload", names.workload);
    json_add_text(out, "variant", names.variant);
    json_add_text(out, "dtype", names.dtype);
    json_add_count(out, "size", (long long)subject.size);
    json_add_text(out, "mode", "multi");
    json_add_count(out, "ranks", run->rank_count);
    json_add_count(out, "gpus", run->rank_count);
    json_add_count(out, "nodes", run->nodes);
    json_add_count(out, "streams", 1);
    json_add_text(out, "transport", "nccl");
    json_add_text(out, "unit", "GB/s");
    json_add_text(out, "op", names.op);
    json_add_figure(out, "root", names.root < 0 ? NAN : (double)names.root);
    cJSON_AddBoolToObject(out, "in_place", subject.in_place);
    cJSON_AddBoolToObject(out, "graph", run->graph);
    if (nccl_grouping(writer, run))
        json_add_text(out, "grouping", nccl_grouping(writer, run));
    if (run->groups > 1) {
        cJSON *split = json_add_object(out, "split");
        json_add_count(split, "groups", run->groups);
        json_add_count(split, "ranks", run->group_ranks);
        cJSON_AddBoolToObject(split, "across_nodes", run->group_spans_hosts);
    }
    return out;
}

cJSON *nccl_add_gpu(const struct nccl_writer *writer, cJSON *list, int number)
{
    cJSON *out = json_add_object(list, NULL);
    json_add_count(out, "rank", number);
    json_add_text(out, "host", writer->gpus.items[number].host);
    cJSON_AddNullToObject(out, "uuid");
    return out;
}
