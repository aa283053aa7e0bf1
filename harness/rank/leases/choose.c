#include "rank/leases/lease.h"
#include "shared/base/units.h"

struct score {
    int closeness;
    uint64_t free_gibibytes; /* coarse, so that a few bytes do not upset the order of the list */
};

static bool beats(struct score a, struct score b)
{
    if (a.closeness != b.closeness)
        return a.closeness > b.closeness;
    return a.free_gibibytes > b.free_gibibytes;
}

/* Starts from one GPU and keeps adding the one that is nearest to those taken. */
static struct score grow(hwloc_obj_t *located, const struct gpu *gpus, int count, int first,
                         int wanted, bool *taken)
{
    struct score total = {.free_gibibytes = gpus[first].free_bytes / GIB};
    taken[first] = true;
    while (--wanted > 0) {
        struct score best = {.closeness = -1};
        int next = 0;
        for (int i = 0; i < count; i++) {
            struct score score = {.free_gibibytes = gpus[i].free_bytes / GIB};
            for (int j = 0; j < count; j++)
                score.closeness += taken[j] ? placement_closeness(located[i], located[j]) : 0;
            if (!taken[i] && beats(score, best)) {
                best = score;
                next = i;
            }
        }
        taken[next] = true;
        total.closeness += best.closeness;
        total.free_gibibytes += best.free_gibibytes;
    }
    return total;
}

void lease_choose(hwloc_topology_t topology, const struct gpu *gpus, int count, int wanted,
                  int *chosen)
{
    hwloc_obj_t located[GPUS_MAX] = {0};
    struct score best = {.closeness = -1};
    for (int i = 0; i < count; i++)
        located[i] = placement_locate(topology, &gpus[i]);
    for (int first = 0; first < count; first++) {
        bool taken[GPUS_MAX] = {0};
        struct score score = grow(located, gpus, count, first, wanted, taken);
        if (!beats(score, best))
            continue;
        best = score;
        for (int i = 0, used = 0; i < count; i++)
            if (taken[i])
                chosen[used++] = i;
    }
}
