/* Each lane gets the nearest active port of the node's fabric. That is InfiniBand if any such port
 * is active: Ethernet beside it is for storage or management, and reaches no other rank's port. */
#include <stdlib.h>
#include <string.h>

#include "rank/placement/nccl_topology.h"
#include "rank/placement/placement.h"
#include "rank/placement/topology.h"
#include "shared/base/text.h"

#define PORT_STATE_ACTIVE "4"
enum { PCI_CLASS_ETHERNET = 0x0200 };

/* A port as one lane sees it. is_better() compares the fields from `infiniband` on, in this order.
 */
struct candidate {
    hwloc_obj_t nic;
    int port;
    bool infiniband;
    int closeness_in_nccl_file, closeness;
    double gigabits; /* 0 if unknown */
    int users;
};

static bool is_better(struct candidate a, struct candidate b)
{
    if (a.infiniband != b.infiniband)
        return a.infiniband;
    if (a.closeness_in_nccl_file != b.closeness_in_nccl_file)
        return a.closeness_in_nccl_file > b.closeness_in_nccl_file;
    if (a.closeness != b.closeness)
        return a.closeness > b.closeness;
    if (a.gigabits > 0 && b.gigabits > 0 && a.gigabits != b.gigabits)
        return a.gigabits > b.gigabits;
    return a.users < b.users;
}

static bool is_active(hwloc_obj_t nic, int port)
{
    char key[32];
    TEXT_SET(key, "Port%dState", port);
    const char *state = hwloc_obj_get_info_by_name(nic, key);
    return state && strcmp(state, PORT_STATE_ACTIVE) == 0;
}

/* A saved machine has no link layers, but an adapter in Ethernet mode has that PCI class. */
static bool is_infiniband(hwloc_obj_t nic, int port)
{
    char key[32];
    TEXT_SET(key, PORT_LAYER_FORMAT, port);
    const char *layer = hwloc_obj_get_info_by_name(nic, key);
    if (layer)
        return strcmp(layer, "InfiniBand") == 0;
    return nic->parent->type == HWLOC_OBJ_PCI_DEVICE &&
           nic->parent->attr->pcidev.class_id != PCI_CLASS_ETHERNET;
}

static double port_gigabits(hwloc_obj_t nic, int port)
{
    char key[16];
    TEXT_SET(key, PORT_RATE_FORMAT, port);
    const char *rate = hwloc_obj_get_info_by_name(nic, key);
    return rate ? strtod(rate, NULL) : 0;
}

static enum nic_reason how_near(hwloc_topology_t topology, hwloc_obj_t anchor, hwloc_obj_t nic)
{
    const int in_nccl_file = nccl_topology_closeness(anchor, nic->parent);
    if (in_nccl_file > 0)
        return in_nccl_file > 1 ? NIC_SAME_BRIDGE : NIC_SAME_CPUS;
    hwloc_obj_t common = placement_common_ancestor(anchor, nic);
    if (common && hwloc_obj_type_is_io(common->type))
        return NIC_SAME_BRIDGE;
    if (anchor && hwloc_bitmap_intersects(hwloc_get_non_io_ancestor_obj(topology, anchor)->cpuset,
                                          hwloc_get_non_io_ancestor_obj(topology, nic)->cpuset))
        return NIC_SAME_CPUS;
    return NIC_FAR;
}

static hwloc_obj_t first_cpu(hwloc_topology_t topology, const cpu_set_t *cpus)
{
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, cpus))
            return hwloc_get_pu_obj_by_os_index(topology, cpu);
    return NULL;
}

static void choose_nic(hwloc_topology_t topology, struct place *places, int lane)
{
    struct place *place = &places[lane];
    hwloc_obj_t anchor = placement_locate(topology, &place->gpu);
    if (!anchor) /* distances are measured from the GPU, or else from the lane's first CPU */
        anchor = first_cpu(topology, &place->cpus);
    struct candidate best = {0};
    for (hwloc_obj_t nic = NULL; (nic = hwloc_get_next_osdev(topology, nic));) {
        if (nic->attr->osdev.type != HWLOC_OBJ_OSDEV_OPENFABRICS || !nic->name)
            continue;
        place->nic_reason = NIC_NONE_ACTIVE;
        int users = 0;
        for (int i = 0; i < lane; i++)
            users += strcmp(places[i].nic, nic->name) == 0;
        for (int port = 1; port <= PORTS_MAX; port++) {
            const struct candidate candidate = {
                .nic = nic,
                .port = port,
                .infiniband = is_infiniband(nic, port),
                .closeness_in_nccl_file = nccl_topology_closeness(anchor, nic->parent),
                .closeness = placement_closeness(anchor, nic),
                .gigabits = port_gigabits(nic, port),
                .users = users,
            };
            if (is_active(nic, port) && (!best.nic || is_better(candidate, best)))
                best = candidate;
        }
    }
    if (!best.nic)
        return;
    TEXT_SET(place->nic, "%s", best.nic->name);
    place->nic_port = best.port;
    place->nic_gigabits = best.gigabits;
    place->nic_reason = how_near(topology, anchor, best.nic);
}

void placement_nics(hwloc_topology_t topology, struct place *places, int count)
{
    for (int lane = 0; lane < count; lane++)
        choose_nic(topology, places, lane);
}
