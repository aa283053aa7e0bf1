/* Gathering the figures of finished runs into results. */
#include "pure/import/nccl_results.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/import/nccl_kinds.h"
#include "pure/report/id.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

/* One figure of one run. */
struct sample {
    struct nccl_subject subject;
    int sweep;    /* numbers all that its id has besides the size */
    int hosts;    /* the position of its run's hosts, in order of name */
    int position; /* in order of time */
};

struct samples {
    struct sample *items;
    int count;
};

static const struct nccl_half *half_of(const struct sample *sample)
{
    return &sample->subject.row->halves[sample->subject.in_place];
}

static struct short_text shape_of(const struct nccl_run *run)
{
    struct short_text shape;
    TEXT_SET(shape.text, "%d %d", run->nodes, run->rank_count);
    return shape;
}

static void survey_hosts(const struct import *import, struct nccl_writer *writer)
{
    struct lookup first_runs = {0};
    const char *lone = NULL;
    for (int i = 0; i < import->nccl_run_count; i++) {
        const struct nccl_run *run = import->nccl_runs[i];
        if (run->nodes == 1) {
            writer->groups_nodes |= lone && strcmp(lone, run->host_list) != 0;
            lone = run->host_list;
        }
        if (run->nodes < 3 || nccl_run_failed(run))
            continue;
        const int first = lookup_find(&first_runs, shape_of(run).text);
        if (first < 0)
            lookup_set(&first_runs, shape_of(run).text, i);
        else if (strcmp(import->nccl_runs[first]->host_list, run->host_list) != 0)
            lookup_number(&writer->shared_shapes, shape_of(run).text);
    }
    lookup_free(&first_runs);
}

static void make_whole_id(const struct nccl_writer *writer, struct nccl_subject subject,
                          char id[ID_MAX])
{
    nccl_make_id(writer, subject, id);
    if (lookup_find(&writer->shared_shapes, shape_of(subject.run).text) >= 0)
        id_add_name(id, "hosts", subject.run->hosts_name);
}

static void collect(const struct nccl_writer *writer, const struct nccl_run *run, int hosts,
                    struct lookup *sweeps, struct samples *samples)
{
    for (int in_place = 0; in_place < 2; in_place++) {
        const struct nccl_row *before = NULL;
        int sweep = 0;
        for (const struct nccl_row *row = run->rows; row < run->rows + run->row_count; row++) {
            struct nccl_subject subject = {.run = run, .row = row, .in_place = in_place};
            if (row->halves[in_place].value == 0)
                continue;
            if (!before || row->type != before->type || row->op != before->op ||
                row->root != before->root) {
                char id[ID_MAX];
                make_whole_id(writer, subject, id);
                sweep = lookup_number(sweeps, id);
            }
            before = row;
            subject.size = row->size;
            samples->items = grow_array(samples->items, samples->count, sizeof *samples->items);
            samples->items[samples->count] = (struct sample){
                .subject = subject, .sweep = sweep, .hosts = hosts, .position = samples->count};
            samples->count++;
        }
    }
}

static int result_order(const struct sample *a, const struct sample *b)
{
    if (a->sweep != b->sweep)
        return a->sweep - b->sweep;
    return (a->subject.size > b->subject.size) - (a->subject.size < b->subject.size);
}

static int by_result(const void *first, const void *second)
{
    const struct sample *a = first, *b = second;
    const int orders[] = {result_order(a, b), a->hosts - b->hosts, a->position - b->position};
    return first_difference(orders, COUNT_OF(orders));
}

static void add_host_once(cJSON *list, struct lookup *listed, const char *host)
{
    if (lookup_find(listed, host) < 0)
        json_add_text(list, NULL, host);
    lookup_number(listed, host);
}

static void add_network(cJSON *out, struct samples all)
{
    cJSON *sockets = cJSON_CreateArray(), *indirect = cJSON_CreateArray();
    struct lookup on_sockets = {0}, without = {0};
    const char *name = "";
    bool direct = false;
    for (int i = 0; i < all.count; i++) {
        const struct nccl_run *run = all.items[i].subject.run;
        if (!*run->network || (i > 0 && run == all.items[i - 1].subject.run))
            continue;
        if (!*name || strcmp(run->network, "Socket") == 0)
            name = run->network;
        for (const struct nccl_host *host = run->hosts; host < run->hosts + run->host_count;
             host++) {
            direct |= host->direct;
            if (host->on_sockets)
                add_host_once(sockets, &on_sockets, host->name);
            if (host->through_host && !host->direct)
                add_host_once(indirect, &without, host->name);
        }
    }
    cJSON *network = json_add_object(out, "network");
    json_add_text(network, "name", name);
    cJSON_AddItemToObject(network, "gpudirect_rdma",
                          indirect->child || direct ? cJSON_CreateBool(!indirect->child)
                                                    : cJSON_CreateNull());
    cJSON_AddItemToObject(network, "hosts_on_sockets", sockets);
    cJSON_AddItemToObject(network, "hosts_without_gpudirect", indirect);
    if (!*name)
        cJSON_DeleteItemFromObjectCaseSensitive(out, "network");
    lookup_free(&on_sockets);
    lookup_free(&without);
}

static void add_group(cJSON *list, const struct nccl_run *run, const double *values, int count)
{
    char first[HOST_BYTES], name[2 * HOST_BYTES + 8];
    const char *rest = strchrnul(run->host_list, '\n'), *second = *rest ? rest + 1 : rest;
    TEXT_SET(first, "%.*s", (int)(rest - run->host_list), run->host_list);
    TEXT_SET(name, "%s%s%s", first, *second ? " and " : "", second);
    cJSON *out = json_add_object(list, NULL);
    json_add_text(out, "name", name);
    cJSON *ranks = cJSON_AddArrayToObject(out, "ranks");
    for (int i = 0; i < run->rank_count; i++)
        json_add_count(ranks, NULL, run->ranks[i].number);
    cJSON *hosts = cJSON_AddArrayToObject(out, "hosts");
    json_add_text(hosts, NULL, first);
    if (*second)
        json_add_text(hosts, NULL, second);
    json_add_figure(out, "value", median(values, count));
    cJSON *samples = cJSON_AddArrayToObject(out, "samples");
    for (int i = 0; i < count; i++)
        json_add_figure(samples, NULL, values[i]);
    source_write(out, run->source);
}

static int group_length(struct samples all, int start)
{
    int end = start;
    while (end < all.count && all.items[end].hosts == all.items[start].hosts)
        end++;
    return end - start;
}

/* Each of the result's samples is the slowest group's, as in our own runs. It has as many as the
 * group with the fewest; a group with more gives the medians of that many parts. */
static void add_groups(cJSON *out, struct samples all, const double *values)
{
    int rounds = all.count;
    for (int start = 0; start < all.count; start += group_length(all, start))
        if (group_length(all, start) < rounds)
            rounds = group_length(all, start);
    double *slowest = allocate((size_t)rounds, sizeof *slowest);
    cJSON *groups = cJSON_CreateArray();
    for (int start = 0, length = 0; start < all.count; start += length) {
        length = group_length(all, start);
        add_group(groups, all.items[start].subject.run, values + start, length);
        for (int round = 0; round < rounds; round++) {
            const int from = (int)((long long)round * length / rounds);
            const int to = (int)((round + 1LL) * length / rounds);
            const double part = median(values + start + from, to - from);
            slowest[round] = start == 0 ? part : fmin(slowest[round], part);
        }
    }
    samples_write(out, slowest, rounds);
    cJSON_AddItemToObject(out, "groups", groups);
    free(slowest);
}

static void add_ungrouped(const struct nccl_writer *writer, cJSON *out, struct samples all,
                          const double *values)
{
    const struct nccl_subject subject = all.items->subject;
    const struct nccl_run *run = subject.run;
    const double value = median(values, all.count);
    const double algbw = value / collective_kind_factor(run->collective, run->group_ranks);
    samples_write(out, values, all.count);
    cJSON *per_rank = json_member(out, "per_rank");
    for (int i = 0; i < run->rank_count; i++)
        json_add_figure(nccl_add_gpu(writer, per_rank, run->ranks[i].number), "value", value);
    json_add_count(out, "count", (long long)subject.row->count);
    json_add_figure(out, "algbw", algbw);
    json_add_figure(out, "time_us", 1e-3 * (double)subject.size / algbw);
    source_write(out, run->source);
}

static void write_result(const struct nccl_writer *writer, struct samples all)
{
    const struct nccl_subject subject = all.items->subject;
    double *values = allocate((size_t)all.count, sizeof *values);
    bool validated = true;
    for (int i = 0; i < all.count; i++) {
        values[i] = half_of(&all.items[i])->value;
        validated &= half_of(&all.items[i])->checked && !all.items[i].subject.run->unvalidated;
    }
    char id[ID_MAX];
    make_whole_id(writer, subject, id);
    cJSON *out = nccl_add_result(writer, subject, id);
    cJSON_AddBoolToObject(out, "validated", validated);
    if (nccl_grouping(writer, subject.run))
        add_groups(out, all, values);
    else
        add_ungrouped(writer, out, all, values);
    if (subject.run->nodes > 1)
        add_network(out, all);
    free(values);
}

static int by_hosts(const void *first, const void *second)
{
    return strverscmp(*(char *const *)first, *(char *const *)second);
}

/* Numbers the runs' lists of hosts in order of name. */
static struct lookup order_hosts(const struct import *import)
{
    struct lookup order = {0};
    char **lists = allocate((size_t)import->nccl_run_count, sizeof *lists);
    for (int i = 0; i < import->nccl_run_count; i++)
        lists[i] = import->nccl_runs[i]->host_list;
    qsort((void *)lists, (size_t)import->nccl_run_count, sizeof *lists, by_hosts);
    for (int i = 0; i < import->nccl_run_count; i++)
        lookup_number(&order, lists[i]);
    free((void *)lists);
    return order;
}

static void write_measured(const struct import *import, const struct nccl_writer *writer)
{
    struct lookup sweeps = {0}, hosts = order_hosts(import);
    struct samples samples = {0};
    for (int i = 0; i < import->nccl_run_count; i++) {
        const struct nccl_run *run = import->nccl_runs[i];
        if (!nccl_run_failed(run))
            collect(writer, run, lookup_find(&hosts, run->host_list), &sweeps, &samples);
    }
    if (samples.count)
        qsort(samples.items, (size_t)samples.count, sizeof *samples.items, by_result);
    for (int start = 0, end = 0; start < samples.count; start = end) {
        while (end < samples.count && result_order(&samples.items[start], &samples.items[end]) == 0)
            end++;
        write_result(writer, (struct samples){samples.items + start, end - start});
    }
    free(samples.items);
    lookup_free(&sweeps);
    lookup_free(&hosts);
}

void nccl_write(struct import *import, cJSON *ranks, cJSON *results)
{
    struct nccl_writer writer = {.gpus = nccl_number_gpus(import, ranks), .results = results};
    survey_hosts(import, &writer);
    write_measured(import, &writer);
    for (int i = 0; i < import->nccl_run_count; i++) {
        const struct nccl_run *run = import->nccl_runs[i];
        const cJSON *variable = NULL;
        if (nccl_run_failed(run))
            nccl_write_failure(&writer, run);
        note_used(import, run->source, run->date);
        note_version(import, "nccl", run->nccl_version);
        note_version(import, "nccl-tests", run->tests_version);
        cJSON_ArrayForEach (variable, run->variables)
            note_variable(import, variable->string, variable->valuestring);
    }
    nccl_gpus_free(&writer.gpus);
    lookup_free(&writer.shared_shapes);
    lookup_free(&writer.failed_ids);
}
