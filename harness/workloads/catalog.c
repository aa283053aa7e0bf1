#include "workloads/catalog.h"

#include <string.h>

const struct workload_info workload_catalog[] = {
#define WORKLOAD(name, variant, ...) {#name, #variant, __VA_ARGS__},
#include "workloads/list.def"
#undef WORKLOAD
};
const int workload_count = COUNT_OF(workload_catalog);

bool workload_is_headline(int workload)
{
    return workload == 0 ||
           strcmp(workload_catalog[workload].name, workload_catalog[workload - 1].name) != 0;
}

uint64_t task_slot_bytes(const struct task *task)
{
    const struct workload_info *info = &workload_catalog[task->workload];
    if (!info->shaped)
        return (uint64_t)info->buffers * round_up(task->extent.bytes, SLOT_ALIGNMENT_BYTES);
    struct shape s = task->extent.shape;
    uint64_t in = dtype_bytes(task->dtype), out = dtype_bytes(dtype_of_product(task->dtype));
    return round_up(s.m * s.k * in, SLOT_ALIGNMENT_BYTES) +
           round_up(s.k * s.n * in, SLOT_ALIGNMENT_BYTES) +
           round_up(s.m * s.n * out, SLOT_ALIGNMENT_BYTES);
}
