#include "rank/commands/accept/facts.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "rank/launch/examination.h"
#include "shared/base/clock.h"
#include "shared/base/names.h"
#include "shared/base/text.h"
#include "shared/machine/ports.h"
#include "shared/machine/system.h"

/* Counters, links and Xids belong to the whole GPU, also where it is cut into MIG devices. */
static const struct installed_gpu *whole_gpu(const struct facts *facts, const cJSON *gpu)
{
    const struct survey *survey = &facts->discovery->survey;
    const struct installed_gpu *found = survey_find(survey, json_text(gpu, "uuid"));
    return found && found->parent >= 0 ? &survey->gpus[found->parent] : found;
}

static void ask_watch(struct facts *facts)
{
    if (facts->watch.pid &&
        watch_ask(&facts->watch, facts->timeout_seconds, &facts->state) != STATUS_OK)
        TEXT_SET(facts->unwatched, "%s", failure_text());
}

static void start_watch(struct facts *facts)
{
    const char *uuids[GPUS_MAX + 1] = {0};
    const cJSON *gpu = NULL;
    const int nvml_error = facts->discovery->survey.error;
    int count = 0;
    cJSON_ArrayForEach (gpu, json_member(facts->account, "gpus")) {
        const struct installed_gpu *whole = whole_gpu(facts, gpu);
        uuids[count++] = whole ? whole->gpu.uuid : json_text(gpu, "uuid");
    }
    if (count && nvml_error)
        TEXT_SET(facts->unwatched, "NVML failed with error %d", nvml_error);
    else if (count && watch_start(&facts->watch, uuids) != STATUS_OK)
        TEXT_SET(facts->unwatched, "%s", failure_text());
    ask_watch(facts); /* its first reading is what the counters rise from */
    for (int i = 0; i < count && !facts->unwatched[0]; i++)
        if (!facts->state.gpus[i].found)
            TEXT_SET(facts->unwatched, "NVML does not know %s", uuids[i]);
}

/* The node's GPUs, with those that a visible list or a device cgroup keeps from this rank; 0 if
 * nothing does. One that NVML has lost does not count. */
static int count_installed(const struct discovery *discovery)
{
    const struct survey *survey = &discovery->survey;
    int working = 0, refused = 0, denied = 0;
    for (int i = 0; i < survey->whole_count; i++) {
        working += !survey->gpus[i].error;
        refused += survey->gpus[i].error == NVML_OPERATING_SYSTEM;
    }
    /* Mostly NVML does not even count what a cgroup denies. */
    glob_t files;
    if (system_find("/dev/nvidia[0-9]*", &files)) {
        for (size_t i = 0; i < files.gl_pathc; i++)
            denied += access(files.gl_pathv[i], R_OK | W_OK) != 0 && errno == EPERM;
        globfree(&files);
    }
    const int withheld = denied > refused ? denied : refused;
    return withheld || discovery->list.count < working ? working + withheld : 0;
}

void facts_open(struct facts *facts, const struct cluster *cluster,
                const struct discovery *discovery, double timeout_seconds, int lanes)
{
    *facts = (struct facts){.cluster = cluster,
                            .discovery = discovery,
                            .timeout_seconds = timeout_seconds,
                            .began = clock_seconds(),
                            .account = cJSON_CreateObject()};
    examine_rank(cluster, discovery, timeout_seconds, facts->account);
    json_add_count(facts->account, "leader", cluster->leader);
    cluster_combine(cluster, 0, clock_seconds());
    start_watch(facts);
    if (cluster->local_rank > 0)
        return;
    char addresses[GPUS_MAX][PCI_MAX];
    const int count = system_list_gpus(addresses, GPUS_MAX);
    cJSON *on_bus = cJSON_AddArrayToObject(facts->account, "gpus_on_bus");
    for (int i = 0; i < count && i < GPUS_MAX; i++)
        json_add_text(on_bus, NULL, addresses[i]);
    const int installed = discovery->backend == BACKEND_CUDA ? count_installed(discovery) : 0;
    if (installed)
        json_add_count(facts->account, "gpus_installed", installed);
    json_add_count(facts->account, "ranks", lanes);
    facts->ports_before = ports_read();
}

static void add_watched(cJSON *out, const struct watched_gpu *seen, const struct gpu *gpu)
{
    cJSON *link = json_add_object(out, "pcie"), *counters = json_add_object(out, "counters");
    json_add_count(link, "generation", seen->generation);
    json_add_count(link, "width", seen->width);
    json_add_count(link, "max_generation", gpu->link_generation);
    json_add_count(link, "max_width", gpu->link_width);
    for (int i = 0; i < GPU_COUNTERS; i++)
        if (seen->rises[i] >= 0)
            json_add_count(counters, counter_names[i], seen->rises[i]);
    if (seen->hears_xids)
        cJSON_AddItemToObject(out, "xids", cJSON_CreateIntArray(seen->xids, seen->xid_count));
    if (seen->nvlinks >= 0)
        json_add_count(out, "nvlinks", seen->nvlinks);
    if (seen->limit_milliwatts && seen->default_milliwatts) {
        json_add_figure(out, "power_limit_watts", seen->limit_milliwatts * 1e-3);
        json_add_figure(out, "default_power_limit_watts", seen->default_milliwatts * 1e-3);
    }
    if (seen->lost)
        cJSON_AddTrueToObject(out, "lost");
}

static cJSON *own_account(struct facts *facts)
{
    cJSON *account = cJSON_Duplicate(facts->account, true), *gpu = NULL;
    const struct watched_gpu *seen = facts->state.gpus;
    ask_watch(facts);
    cJSON_ArrayForEach (gpu, json_member(account, "gpus")) {
        const struct installed_gpu *whole = whole_gpu(facts, gpu);
        if (seen->found && whole)
            add_watched(gpu, seen, &whole->gpu);
        seen++;
    }
    if (facts->unwatched[0])
        json_add_text(account, "unwatched", facts->unwatched);
    if (facts->ports_before) {
        cJSON_AddItemToObject(account, "ports", ports_since(facts->ports_before));
        json_add_figure(account, "watched_seconds", clock_seconds() - facts->began);
    }
    return account;
}

static void merge_list(cJSON *node, const cJSON *account, const char *key)
{
    const cJSON *item = NULL, *known = NULL;
    cJSON_ArrayForEach (item, json_member(account, key)) {
        cJSON_ArrayForEach (known, json_member(node, key))
            if (cJSON_Compare(known, item, true))
                break;
        if (!known)
            cJSON_AddItemToArray(json_member(node, key), cJSON_Duplicate(item, true));
    }
}

cJSON *facts_gather(struct facts *facts)
{
    cJSON *own = own_account(facts);
    cluster_combine(facts->cluster, 0, clock_seconds());
    cJSON *accounts = cluster_gather_json(facts->cluster, own);
    cJSON_Delete(own);
    if (!accounts)
        return NULL;
    cJSON *nodes = cJSON_CreateArray();
    cJSON **by_leader = allocate((size_t)facts->cluster->size, sizeof(cJSON *));
    while (accounts->child) {
        cJSON *account = cJSON_DetachItemViaPointer(accounts, accounts->child);
        cJSON **node = &by_leader[json_int(account, "leader")];
        cJSON_DeleteItemFromObject(account, "leader");
        if (!*node) {
            cJSON_AddItemToArray(nodes, *node = account);
            continue;
        }
        merge_list(*node, account, "gpus");
        merge_list(*node, account, "findings");
        if (json_member(account, "unwatched") && !json_member(*node, "unwatched"))
            json_add_text(*node, "unwatched", json_text(account, "unwatched"));
        cJSON_Delete(account);
    }
    free(by_leader);
    cJSON_Delete(accounts);
    return nodes;
}

void facts_close(struct facts *facts)
{
    watch_stop(&facts->watch);
    cJSON_Delete(facts->account);
    cJSON_Delete(facts->ports_before);
}
