/* The map of ranks to devices, as JSON. */
#include <stdlib.h>
#include <string.h>

#include "rank/record/json.h"
#include "shared/base/cpus.h"
#include "shared/base/text.h"

static bool nccl_keeps_off_nvlink_between_hosts(void)
{
    const char *setting = getenv("NCCL_MNNVL_ENABLE");
    return setting && strcmp(setting, "0") == 0;
}

static void add_reasons(cJSON *reasons, const struct place *place, int sharers)
{
    static const char *const cpu_reasons[] = {
        [CPUS_UNBOUND] = "left as they were (--bind none)",
        [CPUS_NO_GPU] = "its part of the allowed CPUs",
        [CPUS_NEAR] = "its part of the allowed CPUs next to the GPU",
        [CPUS_NONE_NEAR_ALLOWED] = "distant ones, since no CPU next to the GPU is allowed",
        [CPUS_GPU_NOT_LOCATED] = "any allowed ones, since the topology does not show the GPU"};
    static const char *const nic_reasons[] = {
        [NIC_ABSENT] = "none, since the node has no InfiniBand device",
        [NIC_NONE_ACTIVE] = "none, since no InfiniBand port is active",
        [NIC_SAME_BRIDGE] = "the least used active one under the nearest PCI bridge",
        [NIC_SAME_CPUS] = "the least used active one next to the same CPUs",
        [NIC_FAR] = "a distant one, since no nearer one is active"};
    char text[160] = "the CPU backend uses none";
    if (place->visible_count == 1)
        TEXT_SET(text, "the only one that it sees");
    else if (place->visible_count)
        TEXT_SET(text, "the first of the least used among the %d that it sees",
                 place->visible_count);
    if (place->visible_count && sharers > 1)
        TEXT_ADD(text, "; %d ranks share it", sharers);
    json_add_text(reasons, "device", text);
    TEXT_SET(text, "%s%s", cpu_reasons[place->cpu_reason],
             place->cpus_shared ? "; shared, since there are too few" : "");
    json_add_text(reasons, "cpus", text);
    json_add_text(reasons, "nic", nic_reasons[place->nic_reason]);
}

static cJSON *describe_lane(const struct lane *lane, int sharers)
{
    const struct place *place = &lane->place;
    const struct gpu *gpu = &place->gpu;
    char text[CPUS_TEXT_MAX];
    cJSON *out = cJSON_CreateObject();
    json_add_count(out, "rank", lane->rank);
    json_add_count(out, "local_rank", place->local_rank);
    json_add_count(out, "mpi_rank", place->owner);
    json_add_text(out, "host", lane->node.host);

    cJSON *device = json_add_object(out, "device");
    json_add_text(device, "name", place->visible_count ? gpu->name : "CPU");
    json_add_text(device, "uuid", gpu->uuid);
    json_add_text(device, "pci", gpu->pci);
    if (place->visible_count) {
        json_add_text(device, "serial", gpu->serial);
        json_add_text(device, "vbios", gpu->vbios);
        json_add_count(device, "visible_index", place->visible_index);
    }
    if (gpu->capability) {
        TEXT_SET(text, "%d.%d", gpu->capability / 10, gpu->capability % 10);
        json_add_text(device, "compute_capability", text);
        json_add_count(device, "multiprocessors", gpu->processors);
        json_add_count(device, "memory_bytes", (long long)gpu->memory_bytes);
    }
    if (gpu->nvlinks)
        json_add_count(device, "nvlinks", gpu->nvlinks);
    if (gpu->nvlink_domain[0] && !nccl_keeps_off_nvlink_between_hosts())
        json_add_text(device, "nvlink_domain", gpu->nvlink_domain);
    if (gpu->cache_bytes)
        json_add_count(device, "cache_bytes", (long long)gpu->cache_bytes);

    cpus_format(&place->cpus, text, sizeof text);
    json_add_text(out, "cpus", text);
    if (place->numa_node >= 0)
        json_add_count(out, "numa_node", place->numa_node);
    else
        cJSON_AddNullToObject(out, "numa_node");
    json_add_text(out, "nic", place->nic);
    if (place->nic_gigabits > 0)
        json_add_figure(out, "nic_gigabits", place->nic_gigabits);
    add_reasons(json_add_object(out, "reasons"), place, sharers);
    return out;
}

cJSON *report_ranks(const struct layout *layout)
{
    cJSON **by_rank = allocate((size_t)layout->count, sizeof(cJSON *));
    for (int i = 0, node_start = 0; i < layout->count; i++) {
        const struct lane *lane = &layout->lanes[i];
        node_start = lanes_share_node(lane, &layout->lanes[node_start]) ? node_start : i;
        int sharers = 0;
        for (int j = node_start; j < layout->count && lanes_share_node(lane, &layout->lanes[j]);
             j++)
            sharers += layout->lanes[j].place.device == lane->place.device;
        by_rank[lane->rank] = describe_lane(lane, sharers);
    }
    cJSON *ranks = cJSON_CreateArray();
    for (int i = 0; i < layout->count; i++)
        cJSON_AddItemToArray(ranks, by_rank[i]);
    free(by_rank);
    return ranks;
}
