#include "rank/placement/placement.h"

#include <stdlib.h>
#include <string.h>

#include "shared/base/text.h"

hwloc_obj_t placement_locate(hwloc_topology_t topology, const struct gpu *gpu)
{
    return gpu->pci[0] ? hwloc_get_pcidev_by_busidstring(topology, gpu->pci) : NULL;
}

/* hwloc's own function compares depths, which I/O objects do not have. */
hwloc_obj_t placement_common_ancestor(hwloc_obj_t a, hwloc_obj_t b)
{
    for (; a; a = a->parent)
        for (hwloc_obj_t above = b; above; above = above->parent)
            if (above == a)
                return a;
    return NULL;
}

int placement_closeness(hwloc_obj_t a, hwloc_obj_t b)
{
    int depth = 0;
    for (hwloc_obj_t common = placement_common_ancestor(a, b); common; common = common->parent)
        depth++;
    return depth;
}

/* A saved machine may have no UUIDs, and MIG devices share a PCI address. */
static bool same_gpu(const struct gpu *a, const struct gpu *b)
{
    return strcmp(a->uuid, b->uuid) == 0 && strcmp(a->pci, b->pci) == 0;
}

static int load_of(const struct gpu *gpu, const struct place *places, int count)
{
    int load = 0;
    for (int i = 0; i < count; i++)
        load += same_gpu(gpu, &places[i].gpu);
    return load;
}

/* Each lane takes the least used GPU that its rank sees, the earliest among equals. With one list
 * for all, that is the local rank modulo the list's length. */
static void choose_gpus(const struct rank_inventory *rank, struct place *own, int lanes,
                        const struct place *all, int total)
{
    for (int lane = 0; lane < lanes; lane++) {
        int best = 0, best_load = total + 1;
        for (int i = 0; i < rank->gpu_count; i++) {
            int load = load_of(&rank->gpus[i], all, total);
            if (load < best_load && load_of(&rank->gpus[i], own, lane) == 0) {
                best = i;
                best_load = load;
            }
        }
        own[lane].gpu = rank->gpus[best];
        own[lane].visible_index = best;
        own[lane].visible_count = rank->gpu_count;
    }
}

static bool same_device(const struct place *a, const struct place *b)
{
    return a->visible_count ? same_gpu(&a->gpu, &b->gpu) : CPU_EQUAL(&a->cpus, &b->cpus);
}

static void number_devices(struct place *places, int count)
{
    int devices = 0;
    for (int i = 0; i < count; i++) {
        struct place *place = &places[i];
        for (int j = 0; j < i; j++) {
            if (same_device(place, &places[j])) {
                place->device = places[j].device;
                place->sharer_index++;
            }
        }
        if (place->sharer_index == 0)
            place->device = devices++;
    }
}

enum status placement_plan(hwloc_topology_t topology, const struct rank_inventory *ranks, int count,
                           struct placement_rules rules, struct place *places)
{
    const int each = rules.gpus_per_rank, total = count * each;
    memset(places, 0, (size_t)total * sizeof *places);
    for (int i = 0; i < total; i++) {
        const struct rank_inventory *rank = &ranks[i / each];
        if (rank->gpu_count > 0 && rank->gpu_count < each)
            return FAIL(STATUS_USAGE, "each rank is to drive %d GPUs, but rank %d sees %d GPU%s",
                        each, rank->rank, rank->gpu_count, text_plural(rank->gpu_count));
        places[i].owner = rank->rank;
        places[i].local_rank = i / each;
    }
    /* Ranks with the least choice go first. */
    for (int visible = 1; visible <= GPUS_MAX; visible++)
        for (int i = 0; i < total; i += each)
            if (ranks[i / each].gpu_count == visible)
                choose_gpus(&ranks[i / each], &places[i], each, places, total);

    placement_cpus(topology, ranks, rules, places, total);
    placement_nics(topology, places, total);
    number_devices(places, total);
    return STATUS_OK;
}
