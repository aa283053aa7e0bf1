#include "shared/protocol/task.h"

#include "shared/protocol/workload.h"

#define WINDOW_ALIGNMENT_BYTES (4 * KIB) /* NCCL demands it */
#define OVERHEAD_BYTES (1 * KIB)         /* for the tally of a check, and rounding */
#define LARGEST_TILE_EDGE (UINT64_C(1) << 28)

uint64_t task_buffer_bytes(const struct task *task, uint64_t bytes)
{
    const bool window = task->collective.registration == REGISTER_SYMMETRIC;
    return round_up(bytes ? bytes : 1, window ? WINDOW_ALIGNMENT_BYTES : SLOT_ALIGNMENT_BYTES);
}

uint64_t task_slot_bytes(const struct task *task)
{
    const struct workload *workload = workload_at(task->workload);
    return workload->slot_bytes ? workload->slot_bytes(task) : 0;
}

int task_pipelines(const struct task *task)
{
    return task->spilled && task->streams < SPILL_PIPELINES ? SPILL_PIPELINES : task->streams;
}

static double device_bytes_with(const struct task *task, struct extent extent, int slots)
{
    const struct workload *workload = workload_at(task->workload);
    struct task part = *task;
    part.extent = extent;
    const double fixed = workload->fixed_bytes ? workload->fixed_bytes(task) : 0;
    return (double)task_slot_bytes(&part) * slots + fixed + OVERHEAD_BYTES;
}

struct extent task_tile(const struct task *task)
{
    /* Edges that are powers of two suit every kernel, and fp8's multiples of 16. */
    for (uint64_t edge = LARGEST_TILE_EDGE;; edge /= 2) {
        const struct extent tile = workload_at(task->workload)->tile(task, edge);
        const double bytes = device_bytes_with(task, tile, task_pipelines(task));
        if (edge == 1 || bytes <= (double)task->memory_limit_bytes)
            return tile;
    }
}

double task_device_bytes(const struct task *task)
{
    if (task->spilled)
        return device_bytes_with(task, task_tile(task), task_pipelines(task));
    return device_bytes_with(task, task->extent, task->slots);
}

double task_host_bytes(const struct task *task)
{
    const struct workload *workload = workload_at(task->workload);
    if (task->spilled)
        return (double)task_slot_bytes(task);
    return workload->host_bytes ? workload->host_bytes(task) : 0;
}
