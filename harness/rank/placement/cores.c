/* A lane's pool is the allowed CPUs next to its GPU. Lanes with the same pool split it by whole
 * cores. */
#include <stdlib.h>

#include "rank/placement/placement.h"

/* Lists the parts of `cpus` that lie in each core, or each hardware thread, in the tree's order. */
static int list_units(hwloc_topology_t topology, hwloc_obj_type_t type, const cpu_set_t *cpus,
                      cpu_set_t *units)
{
    int count = 0, depth = hwloc_get_type_or_below_depth(topology, type);
    for (hwloc_obj_t o = NULL; (o = hwloc_get_next_obj_by_depth(topology, depth, o));) {
        cpu_set_t unit;
        topology_cpus(o->cpuset, &unit);
        CPU_AND(&unit, &unit, cpus);
        if (CPU_COUNT(&unit) > 0 && units)
            units[count] = unit;
        count += CPU_COUNT(&unit) > 0;
    }
    return count;
}

static int count_cores(hwloc_topology_t topology, const cpu_set_t *cpus)
{
    int cores = list_units(topology, HWLOC_OBJ_CORE, cpus, NULL);
    return cores ? cores : 1;
}

static int count_equal(const cpu_set_t *set, const cpu_set_t *pools, int count)
{
    int equal = 0;
    for (int i = 0; i < count; i++)
        equal += CPU_EQUAL(set, &pools[i]);
    return equal;
}

static enum cpu_reason find_pool(hwloc_topology_t topology, const cpu_set_t *allowed,
                                 const struct place *place, cpu_set_t *pool)
{
    hwloc_obj_t gpu = placement_locate(topology, &place->gpu);
    CPU_ZERO(pool);
    if (!place->visible_count) {
        *pool = *allowed;
        return CPUS_NO_GPU;
    }
    if (!gpu)
        return CPUS_GPU_NOT_LOCATED;
    topology_cpus(hwloc_get_non_io_ancestor_obj(topology, gpu)->cpuset, pool);
    CPU_AND(pool, pool, allowed);
    return CPU_COUNT(pool) ? CPUS_NEAR : CPUS_NONE_NEAR_ALLOWED;
}

/* A lane with no allowed CPU nearby gets the CPUs that are in no other lane's pool. If there are
 * none, it joins the pool that has the most cores for each lane. */
static void borrow_pool(hwloc_topology_t topology, const cpu_set_t *allowed,
                        const struct place *places, cpu_set_t *pools, int count, int lane)
{
    cpu_set_t spare = *allowed, roomiest = *allowed, common;
    double most = 0;
    for (int i = 0; i < count; i++) {
        if (places[i].cpu_reason != CPUS_NEAR)
            continue;
        CPU_AND(&common, &spare, &pools[i]);
        CPU_XOR(&spare, &spare, &common); /* spare -= pools[i] */
        CPU_AND(&common, allowed, &pools[i]);
        double room =
            count_cores(topology, &pools[i]) / (count_equal(&pools[i], pools, count) + 1.0);
        if (CPU_EQUAL(&common, &pools[i]) && room > most) {
            most = room;
            roomiest = pools[i];
        }
    }
    pools[lane] = CPU_COUNT(&spare) ? spare : roomiest;
}

/* Splits the pool among `members` lanes, and gives this one part `index`, of at least `width` cores
 * if there are that many. Where cores are short, GPU lanes split hardware threads. CPU lanes do
 * not, since a second thread on a core would not add to the rate. */
static void take_part(hwloc_topology_t topology, const cpu_set_t *pool, int members, int index,
                      int width, struct place *place)
{
    cpu_set_t *units = allocate(CPU_SETSIZE, sizeof *units);
    int count = list_units(topology, HWLOC_OBJ_CORE, pool, units);
    if (count < members && place->visible_count)
        count = list_units(topology, HWLOC_OBJ_PU, pool, units);
    int parts = count / width < members ? count / width : members;
    parts = parts ? parts : 1;
    int part = index % parts;
    CPU_ZERO(&place->cpus);
    for (int i = count * part / parts; i < count * (part + 1) / parts; i++)
        CPU_OR(&place->cpus, &place->cpus, &units[i]);
    place->cpus_shared = part + parts < members;
    free(units);
}

/* The one NUMA node that holds the CPUs, or -1. */
static int find_numa_node(hwloc_topology_t topology, const cpu_set_t *cpus)
{
    for (hwloc_obj_t node = NULL;
         (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node));) {
        cpu_set_t own;
        topology_cpus(node->cpuset, &own);
        CPU_AND(&own, &own, cpus);
        if (CPU_COUNT(cpus) && CPU_EQUAL(&own, cpus))
            return (int)node->os_index;
    }
    return -1;
}

void placement_cpus(hwloc_topology_t topology, const struct rank_inventory *ranks,
                    struct placement_rules rules, struct place *places, int count)
{
    cpu_set_t *pools = allocate((size_t)count, sizeof *pools);
    for (int i = 0; i < count; i++)
        places[i].cpu_reason =
            find_pool(topology, &ranks[places[i].local_rank].allowed, &places[i], &pools[i]);
    for (int i = 0; i < count; i++)
        if (CPU_COUNT(&pools[i]) == 0)
            borrow_pool(topology, &ranks[places[i].local_rank].allowed, places, pools, count, i);

    for (int i = 0; i < count; i++) {
        struct place *place = &places[i];
        int members = count_equal(&pools[i], pools, count);
        int fill = count_cores(topology, &pools[i]) / members;
        if (place->visible_count)
            place->threads = 1;
        else if (rules.threads)
            place->threads = rules.threads;
        else
            place->threads = fill ? fill : 1;
        if (rules.bind) {
            take_part(topology, &pools[i], members, count_equal(&pools[i], pools, i),
                      place->threads, place);
        } else {
            place->cpus = ranks[place->local_rank].allowed;
            place->cpu_reason = CPUS_UNBOUND;
        }
        place->cores = count_cores(topology, &place->cpus);
        place->numa_node = rules.bind ? find_numa_node(topology, &place->cpus) : -1;
    }
    free(pools);
}
