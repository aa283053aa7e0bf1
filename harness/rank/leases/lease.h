/* Leases on GPUs, for a machine with no scheduler. They are kernel locks on bytes of one file that
 * every user can open and nobody writes, so they end with their holder, however it dies. */
#pragma once

#include "rank/placement/placement.h"
#include "shared/base/json.h"

struct lease_request {
    int gpus;
    uint64_t min_free_bytes;
    bool wait;
    double survey_seconds;
};

/* Narrows the inventory to the GPUs that it leased. They are held until this process and its forks
 * have ended; *fd must stay open till then. A program that is started does not inherit them. */
enum status lease_take(struct lease_request request, hwloc_topology_t topology,
                       struct rank_inventory *inventory, int *fd);

/* An array with the uuid, pci, pid, user and command of each lease on these GPUs. */
cJSON *lease_holders(const struct survey *survey);

/* Picks `wanted` of the GPUs, by their indices: the closest together, then the most free. */
void lease_choose(hwloc_topology_t topology, const struct gpu *gpus, int count, int wanted,
                  int *chosen);
