/* A lane's part in a measurement. */
#include <math.h>

#include "rank/plan/plan.h"

enum { SLOTS_MAX = 65536 };

/* How many GPUs the lane's node uses, and how many lanes are on the lane's own. */
static void count_neighbours(const struct measurement *m, int position, int *node_gpus,
                             int *sharers)
{
    const struct lane *own = &m->layout->lanes[position], *end = m->layout->lanes + m->lanes;
    *node_gpus = *sharers = 0;
    for (const struct lane *lane = own - own->local_index;
         lane < end && lanes_share_node(lane, own); lane++) {
        *node_gpus += lane->place.sharer_index == 0;
        *sharers += lane->place.device == own->place.device;
    }
}

/* Enough that none is still in the cache when its turn comes again, as far as the limit allows.
 * Host MPI is timed as MPI benchmarks are, on one pair of buffers. */
static void choose_slots(struct task *task, uint64_t cache_bytes)
{
    const struct workload_info *info = &workload_catalog[task->workload];
    const double slot_bytes = (double)task_slot_bytes(task),
                 limit = (double)task->memory_limit_bytes;
    double slots = fmin(SLOTS_MAX, ceil(2 * (double)cache_bytes / slot_bytes));
    if (task->transport == TRANSPORT_MPI || info->sizeless || !(slots >= 1))
        slots = 1;
    if (task->collective.most_slots)
        slots = fmin(slots, task->collective.most_slots);
    task->slots = (int)round_up((uint64_t)slots, (uint64_t)task->streams);
    const double excess = limit > 0 ? task_device_bytes(task) - limit : 0;
    if (excess <= 0)
        return;
    const double turns = floor((task->slots - excess / slot_bytes) / task->streams);
    task->spilled = turns < 1 && info->spills;
    task->slots = task->spilled ? 1 : task->streams * (int)fmax(1, turns);
}

struct member measurement_member(const struct measurement *m, int position)
{
    return m->grouping ? m->grouping->members[position] : (struct member){0, position, m->lanes};
}

bool measurement_overwrites_input(const struct measurement *m)
{
    return m->collective.in_place && collective_reduces(workload_catalog[m->workload].kind);
}

static void join_collective(const struct measurement *m, struct task *task)
{
    const struct member member = measurement_member(m, task->position);
    const enum collective kind = workload_catalog[m->workload].kind;
    task->call =
        (struct collective_call){kind,
                                 m->dtype,
                                 m->collective.op,
                                 member.rank,
                                 member.ranks,
                                 m->collective.root,
                                 collective_count(kind, m->dtype, m->extent.bytes, member.ranks)};
    task->collective = m->collective;
    task->sits_out = member.group < 0;
    task->grouping_key = m->grouping ? grouping_key(m->grouping) : 0;
}

/* The slots of any size come to less than twice the cache and one slot more. */
static uint64_t registered_bytes(const struct task *task, uint64_t cache_bytes)
{
    const uint64_t end = task->collective.sweep_end_bytes;
    if (end)
        return 2 * (task_buffer_bytes(task, cache_bytes) + task_buffer_bytes(task, end));
    return task_slot_bytes(task) * (uint64_t)task->slots;
}

struct task measurement_task(const struct measurement *m, int position)
{
    const struct lane *lane = &m->layout->lanes[position];
    const struct memory_limit limit = m->memory_limit;
    struct task task = {.workload = m->workload,
                        .dtype = m->dtype,
                        .transport = m->transport,
                        .extent = m->extent,
                        .streams = m->streams,
                        .train = m->train,
                        .position = position,
                        .lanes = m->lanes,
                        .local_index = lane->local_index};
    if (m->divided) {
        task.extent.bytes =
            share_of(m->extent.bytes / sizeof(float), m->lanes, position) * sizeof(float);
        task.extent.shape.m = share_of(m->extent.shape.m, m->lanes, position);
    }
    if (m->transport)
        join_collective(m, &task);
    int sharers = 0;
    count_neighbours(m, position, &task.node_gpus, &sharers);
    /* A CPU has no memory of its own to take a fraction of. */
    double bytes = (double)limit.bytes + limit.fraction * (double)lane->place.gpu.memory_bytes;
    task.memory_limit_bytes = bytes > 0 ? (uint64_t)fmax(1, bytes / sharers) : 0;
    choose_slots(&task, m->fills_limit && task.memory_limit_bytes ? task.memory_limit_bytes
                                                                  : lane->place.gpu.cache_bytes);
    if (task.collective.registration)
        task.registered_bytes = registered_bytes(&task, lane->place.gpu.cache_bytes);
    return task;
}

bool measurement_runs_in_ranks(const struct measurement *m)
{
    return m->transport == TRANSPORT_MPI && workload_catalog[m->workload].collective;
}

bool measurement_spills(const struct measurement *m)
{
    for (int i = 0; i < m->lanes; i++)
        if (measurement_task(m, i).spilled)
            return true;
    return false;
}

bool measurement_is_limited(const struct measurement *m)
{
    struct measurement unlimited = *m;
    unlimited.memory_limit = (struct memory_limit){0};
    const struct task with = measurement_task(m, 0), without = measurement_task(&unlimited, 0);
    return with.spilled || with.slots != without.slots;
}

int measurement_peers(const struct measurement *m)
{
    return workload_catalog[m->workload].in_pairs ? m->usage.most_devices_on_node : 1;
}
