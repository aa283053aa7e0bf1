/* Made-up jobs. */
#pragma once

#include "check.h"
#include "rank/plan/plan.h"

/* Nodes of H100s, whose ranks take the GPUs in turn. The caller frees its lanes. */
static inline struct layout make_layout(int nodes, int ranks_each, int gpus_each, bool packed)
{
    struct lane *lanes = allocate((size_t)nodes * (size_t)ranks_each, sizeof *lanes);
    for (int i = 0; i < nodes * ranks_each; i++) {
        const int local = i % ranks_each;
        lanes[i] = (struct lane){.place = {.owner = packed ? 0 : i,
                                           .gpu = {.memory_bytes = 80 * GIB,
                                                   .free_bytes = 79 * GIB,
                                                   .cache_bytes = 50 * MIB,
                                                   .processors = 132,
                                                   .capability = 90},
                                           .visible_count = gpus_each,
                                           .device = local % gpus_each,
                                           .sharer_index = local / gpus_each,
                                           .cores = 1,
                                           .threads = 1},
                                 .node = {.leader = i - local,
                                          .free_bytes = 512 * GIB,
                                          .mps_installed = true,
                                          .site_mps_servers = -1},
                                 .leader_can_open = true};
        TEXT_SET(lanes[i].node.host, "node%d", i / ranks_each);
        TEXT_SET(lanes[i].place.gpu.pci, "0000:%02x:00.0", local % gpus_each);
        TEXT_SET(lanes[i].place.gpu.uuid, "GPU-%d-%d", i / ranks_each, local % gpus_each);
    }
    return layout_make(BACKEND_CUDA, packed, lanes, nodes * ranks_each);
}
