/* Placement that one process works out for a whole node, without MPI: for `exec`, and for `map`
 * where there is no launcher or the machine is a saved one. Every rank is taken to see what this
 * process sees. */
#pragma once

#include "rank/cluster/setup.h"

struct local_node {
    hwloc_topology_t topology;
    struct discovery *discovery;
    struct rank_inventory inventory;
};

/* Fails with the diagnosis where there ought to be GPUs and none can be used. */
enum status local_check_devices(const struct options *options, const struct discovery *discovery);
/* --np, or else a rank for each GPU, or a few on the CPU. */
int local_rank_count(const struct options *options, int gpus, int cpus);

/* With `warn`, says what is wrong with the visible list. After a failure it must still be closed.
 */
enum status local_open(const struct options *options, bool warn, struct local_node *node);
void local_close(struct local_node *node);
/* The caller frees *places, which has rules.gpus_per_rank entries for each rank. */
enum status local_place(const struct local_node *node, int ranks, struct placement_rules rules,
                        struct place **places);
