/* How much memory a task takes, and how one that is over its limit is cut into tiles. */
#include "shared/protocol/catalog.h"

#include "kernels/verify.h"

#define WINDOW_ALIGNMENT_BYTES (4 * KIB) /* NCCL demands it */
#define WORKSPACE_BYTES (32 * MIB)       /* what cuBLAS's manual advises for Hopper and later */
#define SMALL_CHANGE_BYTES (1 * KIB)     /* the tally, and rounding */
/* Large enough for the link's full rate, and small enough that the pipeline fills at once. */
#define VECTOR_TILE_BYTES (32 * MIB)

uint64_t task_buffer_bytes(const struct task *task, uint64_t bytes)
{
    const bool window = task->collective.registration == REGISTER_SYMMETRIC;
    return round_up(bytes ? bytes : 1, window ? WINDOW_ALIGNMENT_BYTES : SLOT_ALIGNMENT_BYTES);
}

uint64_t task_slot_bytes(const struct task *task)
{
    const struct workload_info *info = &workload_catalog[task->workload];
    if (info->sizeless)
        return SLOT_ALIGNMENT_BYTES;
    if (info->collective) {
        const struct collective_buffers b =
            collective_buffers(task->call, task->collective.in_place);
        const uint64_t width = dtype_bytes(task->dtype);
        return task_buffer_bytes(task, b.output_room * width) +
               (task->collective.in_place ? 0 : task_buffer_bytes(task, b.input_room * width));
    }
    if (!info->shaped) /* in pairs, a GPU also holds a buffer for each of its peers to read */
        return (uint64_t)(info->buffers + (info->in_pairs ? task->node_gpus - 1 : 0)) *
               round_up(task->extent.bytes, SLOT_ALIGNMENT_BYTES);
    struct shape s = task->extent.shape;
    uint64_t in = dtype_bytes(task->dtype), out = dtype_bytes(dtype_of_product(task->dtype));
    return round_up(s.m * s.k * in, SLOT_ALIGNMENT_BYTES) +
           round_up(s.k * s.n * in, SLOT_ALIGNMENT_BYTES) +
           round_up(s.m * s.n * out, SLOT_ALIGNMENT_BYTES);
}

int task_pipelines(const struct task *task)
{
    return task->spilled && task->streams < SPILL_PIPELINES ? SPILL_PIPELINES : task->streams;
}

uint64_t task_workspace_bytes(const struct task *task)
{
    uint64_t share = task->memory_limit_bytes / 8 / (uint64_t)task_pipelines(task);
    share -= share % SLOT_ALIGNMENT_BYTES;
    if (!workload_catalog[task->workload].any_dtype)
        return 0;
    return task->memory_limit_bytes && share < WORKSPACE_BYTES ? share : WORKSPACE_BYTES;
}

static double bytes_with(const struct task *task, struct extent extent, int slots)
{
    struct task part = *task;
    part.extent = extent;
    uint64_t fixed =
        SMALL_CHANGE_BYTES + task_workspace_bytes(task) * (uint64_t)task_pipelines(task);
    if (workload_catalog[task->workload].shaped)
        fixed += sizeof(double[PERIOD_A][PERIOD_B]);
    return (double)task_slot_bytes(&part) * slots + (double)fixed;
}

static struct extent tile_of(const struct task *task, uint64_t edge)
{
    const struct shape s = task->extent.shape;
    if (!workload_catalog[task->workload].shaped)
        return (struct extent){.bytes = smaller(edge * sizeof(float), task->extent.bytes)};
    return (struct extent){.shape = {smaller(edge, s.m), smaller(edge, s.n), s.k}};
}

struct extent task_tile(const struct task *task)
{
    /* The largest power of two that fits: such edges suit every kernel, and fp8's multiples of 16.
     */
    const bool shaped = workload_catalog[task->workload].shaped;
    uint64_t edge = shaped ? UINT64_C(1) << 28 : VECTOR_TILE_BYTES / sizeof(float);
    while (edge > 1 && bytes_with(task, tile_of(task, edge), task_pipelines(task)) >
                           (double)task->memory_limit_bytes)
        edge /= 2;
    return tile_of(task, edge);
}

double task_device_bytes(const struct task *task)
{
    if (workload_catalog[task->workload].trains)
        return gpt_device_bytes(&task->train, task->dtype, task->lanes) + SMALL_CHANGE_BYTES;
    return task->spilled ? bytes_with(task, task_tile(task), task_pipelines(task))
                         : bytes_with(task, task->extent, task->slots);
}

double task_host_bytes(const struct task *task)
{
    if (workload_catalog[task->workload].trains)
        return gpt_host_bytes(&task->train, task->lanes, task->transport == TRANSPORT_MPI);
    if (task->spilled)
        return (double)task_slot_bytes(task);
    /* The mpi transport has the staged buffers, the rank's copy of them, and MPI's own. */
    if (task->transport == TRANSPORT_MPI)
        return 2.5 * (double)task_slot_bytes(task) * task->slots;
    return (double)round_up(task->extent.bytes, SLOT_ALIGNMENT_BYTES) *
           workload_catalog[task->workload].host_buffers * task->slots;
}
