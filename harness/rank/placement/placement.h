/* Which GPU, CPUs, memory and network device each lane of a node gets. A pure function of an
 * inventory, so that any machine can be replayed. */
#pragma once

#include "rank/placement/topology.h"

enum { HOST_MAX = 72 };

/* What one rank may use. */
struct rank_inventory {
    int rank; /* in the whole job */
    cpu_set_t allowed;
    int gpu_count; /* 0 on the CPU backend */
    struct gpu gpus[GPUS_MAX];
};

struct placement_rules {
    int gpus_per_rank;
    int threads; /* for each CPU lane; 0 fills the cores */
    bool bind;
};

enum cpu_reason {
    CPUS_UNBOUND,
    CPUS_NO_GPU,
    CPUS_NEAR,
    CPUS_NONE_NEAR_ALLOWED,
    CPUS_GPU_NOT_LOCATED,
};

enum nic_reason { NIC_ABSENT, NIC_NONE_ACTIVE, NIC_SAME_BRIDGE, NIC_SAME_CPUS, NIC_FAR };

/* What one lane gets. */
struct place {
    int owner, local_rank;            /* the MPI rank whose lane this is */
    struct gpu gpu;                   /* blank on the CPU backend, but for its cache */
    int visible_index, visible_count; /* in its rank's list of GPUs; a count of 0 is a CPU lane */
    int device;       /* equal for the lanes of a node that share a GPU, or on the CPU, cores */
    int sharer_index; /* how many earlier lanes are on that device */

    cpu_set_t cpus;
    int cores, threads, numa_node;
    bool cpus_shared; /* there were too few to go round */
    enum cpu_reason cpu_reason;

    char nic[32];
    int nic_port;
    double nic_gigabits; /* the rate of that port; 0 if unknown */
    enum nic_reason nic_reason;
};

/* `ranks` are those of one node, by local rank. Fills gpus_per_rank places for each, in order. */
enum status placement_plan(hwloc_topology_t topology, const struct rank_inventory *ranks, int count,
                           struct placement_rules rules, struct place *places);

/* The steps of the above. */
void placement_cpus(hwloc_topology_t topology, const struct rank_inventory *ranks,
                    struct placement_rules rules, struct place *places, int count);
void placement_nics(hwloc_topology_t topology, struct place *places, int count);

/* The GPU's PCI device, or NULL. */
hwloc_obj_t placement_locate(hwloc_topology_t topology, const struct gpu *gpu);
/* The deepest object above both. */
hwloc_obj_t placement_common_ancestor(hwloc_obj_t a, hwloc_obj_t b);
/* Its depth: more is closer. 0 if either is NULL. */
int placement_closeness(hwloc_obj_t a, hwloc_obj_t b);
