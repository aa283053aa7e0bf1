/* Each lane gets the nearest RDMA device with an active port, the least used among equals. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "placement/placement.h"
#include "placement/topology.h"

#define PORT_STATE_ACTIVE "4"

static int active_port(hwloc_obj_t nic)
{
    for (int port = 1; port <= PORTS_MAX; port++) {
        char key[16];
        TEXT_SET(key, "Port%dState", port);
        const char *state = hwloc_obj_get_info_by_name(nic, key);
        if (state && strcmp(state, PORT_STATE_ACTIVE) == 0)
            return port;
    }
    return 0;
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
    hwloc_obj_t common = placement_meeting_point(anchor, nic);
    if (common && hwloc_obj_type_is_io(common->type))
        return NIC_SAME_BRIDGE;
    return anchor &&
                   hwloc_bitmap_intersects(hwloc_get_non_io_ancestor_obj(topology, anchor)->cpuset,
                                           hwloc_get_non_io_ancestor_obj(topology, nic)->cpuset)
               ? NIC_SAME_CPUS
               : NIC_FAR;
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
    anchor = anchor ? anchor : first_cpu(topology, &place->cpus);
    int best_closeness = -1, best_users = 0;
    for (hwloc_obj_t nic = NULL; (nic = hwloc_get_next_osdev(topology, nic));) {
        if (nic->attr->osdev.type != HWLOC_OBJ_OSDEV_OPENFABRICS || !nic->name)
            continue;
        if (place->nic_reason == NIC_ABSENT)
            place->nic_reason = NIC_NONE_ACTIVE;
        int closeness = placement_closeness(anchor, nic), users = 0;
        for (int i = 0; i < lane; i++)
            users += strcmp(places[i].nic, nic->name) == 0;
        if (active_port(nic) &&
            (closeness > best_closeness || (closeness == best_closeness && users < best_users))) {
            best_closeness = closeness;
            best_users = users;
            TEXT_SET(place->nic, "%s", nic->name);
            place->nic_port = active_port(nic);
            place->nic_gigabits = port_gigabits(nic, place->nic_port);
            place->nic_reason = how_near(topology, anchor, nic);
        }
    }
}

void placement_nics(hwloc_topology_t topology, struct place *places, int count)
{
    for (int lane = 0; lane < count; lane++)
        choose_nic(topology, places, lane);
}
