/* Sizes that follow the device, and whether a size fits. */
#include <math.h>
#include <string.h>

#include "rank/plan/training.h"
#include "shared/base/text.h"

#define HOST_COLLECTIVE_BYTES (16 * MIB)
#define COPY_BYTES (256 * MIB)
#define SMALLEST_BYTES (4 * KIB)
enum { SMALL_BYTES_DIVISOR = 1024, SMALL_EDGE_DIVISOR = 16, SMALLEST_EDGE = 16 };

/* Default sizes leave room for contexts, libraries and NCCL. */
#define DEFAULT_MEMORY_SHARE 0.5
/* An allowance for each further process on an integrated GPU, which must never run out. */
#define CONTEXT_BYTES (512.0 * MIB)

static bool short_of(char *why, const char *what, const char *host, double needed, double free)
{
    text_format(why, REASON_MAX, "it needs %s of %s on %s, where %s can be used",
                format_bytes((uint64_t)fmin(needed, 0x1p63)).text, what, host,
                format_bytes((uint64_t)free).text);
    return false;
}

/* What the node's lanes, up to this one, may take of the memory that host and GPU share. */
static double shared_pool_bytes(const struct measurement *m, const struct lane *lane)
{
    const int further_contexts = m->mode == MODE_SINGLE ? 0 : lane->place.sharer_index;
    return fmax(0, (double)lane->place.gpu.free_bytes - further_contexts * CONTEXT_BYTES);
}

bool plan_fits(const struct plan *plan, const struct measurement *m, double share, char *why)
{
    const bool on_gpu = m->layout->backend == BACKEND_CUDA;
    double on_node = 0;
    for (int i = 0; i < m->lanes; i++) {
        const struct lane *lane = &m->layout->lanes[i];
        struct task task = measurement_task(m, i);
        const double own = task_device_bytes(&task);
        const bool integrated = lane->place.gpu.integrated;
        if (lane->local_index == 0)
            on_node = 0;
        on_node += task_host_bytes(&task) + (on_gpu && !integrated ? 0 : own);
        if (task.memory_limit_bytes && own > (double)task.memory_limit_bytes)
            return short_of(why, "memory under --device-memory-limit", lane->node.host, own,
                            (double)task.memory_limit_bytes);

        double host_room = share * (double)lane->node.free_bytes;
        double gpu_room = share * (double)lane->place.gpu.free_bytes;
        double limit = share * (double)plan->options->mps_memory_bytes;
        if (integrated && on_node > share * shared_pool_bytes(m, lane))
            return short_of(why, "the memory that host and GPU share", lane->node.host, on_node,
                            share * shared_pool_bytes(m, lane));
        if (on_node > host_room)
            return short_of(why, "host memory", lane->node.host, on_node, host_room);
        if (on_gpu && own * (lane->place.sharer_index + 1) > gpu_room)
            return short_of(why, "one GPU's memory", lane->node.host,
                            own * (lane->place.sharer_index + 1), gpu_room);
        if (m->mode == MODE_MPS && limit > 0 && own > limit)
            return short_of(why, "GPU memory under --mps-memory-limit", lane->node.host, own,
                            limit);
    }
    return true;
}

static uint64_t power_of_two_from(uint64_t least)
{
    uint64_t power = 1;
    while (power < least)
        power *= 2;
    return power;
}

/* Bytes, or the edge of a square product, that keep the smallest device of the job busy. */
static uint64_t filling_size(const struct layout *layout, bool shaped)
{
    uint64_t size = UINT64_MAX;
    for (int i = 0; i < layout->count; i++) {
        const struct place *place = &layout->lanes[i].place;
        uint64_t own = 0;
        if (layout->backend == BACKEND_CUDA)
            own = shaped ? (uint64_t)fmin(8192, 64 * place->gpu.processors)
                         : 16 * place->gpu.cache_bytes;
        else
            own = shaped ? (uint64_t)fmin(4096, 512 * sqrt(place->threads + 1))
                         : place->gpu.cache_bytes * 2 / 3;
        size = own < size ? own : size;
    }
    return power_of_two_from(size);
}

static bool takes_default(const struct measurement *m, const char *name)
{
    return m->size_class != SIZE_GIVEN && strcmp(workload_catalog[m->workload].name, name) == 0;
}

/* Gives the workload's results this large size and the small one to match; true if all fit. */
static bool apply_size(struct plan *plan, const struct workload_info *info, uint64_t large)
{
    uint64_t small = large / (info->shaped ? SMALL_EDGE_DIVISOR : SMALL_BYTES_DIVISOR);
    uint64_t least = info->shaped ? SMALLEST_EDGE : SMALLEST_BYTES;
    bool all_fit = true;
    for (struct measurement *m = plan->items; m < plan->items + plan->count; m++) {
        char why[REASON_MAX];
        if (!takes_default(m, info->name))
            continue;
        uint64_t size = m->size_class == SIZE_LARGE ? large : small > least ? small : least;
        m->extent = info->shaped ? (struct extent){.shape = {size, size, size}}
                                 : (struct extent){.bytes = size};
        all_fit = all_fit && (m->skip[0] || (plan_fits(plan, m, DEFAULT_MEMORY_SHARE, why) &&
                                             !measurement_spills(m)));
    }
    return all_fit;
}

static void choose_default(struct plan *plan, const struct workload_info *info)
{
    uint64_t floor = 4 * (info->shaped ? SMALLEST_EDGE : SMALLEST_BYTES);
    uint64_t large = filling_size(plan->spread, info->shaped);
    large = large > floor ? large : floor;
    if (info->each_alone && large > COPY_BYTES)
        large = COPY_BYTES;
    for (const struct measurement *m = plan->items; m < plan->items + plan->count; m++)
        if (takes_default(m, info->name) && large > HOST_COLLECTIVE_BYTES &&
            (m->transport == TRANSPORT_MPI || m->transport == TRANSPORT_NCCL_SHARED))
            large = HOST_COLLECTIVE_BYTES;
    while (!apply_size(plan, info, large) && large > floor)
        large /= 2;
}

/* False if the size is too large, as opposed to unsuitable. */
static bool check_size(const struct plan *plan, struct measurement *m)
{
    uint64_t parts = m->extent.bytes ? m->extent.bytes / sizeof(float) : m->extent.shape.m;
    char why[REASON_MAX];
    if (workload_catalog[m->workload].trains)
        return plan_fit_training(plan, m);
    if (m->divided && parts < (uint64_t)m->lanes) {
        TEXT_SET(m->skip, "it is too small to divide among %d ranks: use a larger size", m->lanes);
        return true;
    }
    for (int i = 0; workload_catalog[m->workload].collective && i < m->lanes; i++) {
        const struct member member = measurement_member(m, i);
        if (member.group >= 0 && !collective_count(workload_catalog[m->workload].kind, m->dtype,
                                                   m->extent.bytes, member.ranks)) {
            TEXT_SET(m->skip, "it is too small to give each rank a block: use a larger size");
            return true;
        }
    }
    if (m->transport == TRANSPORT_MPI && m->extent.bytes / dtype_bytes(m->dtype) > INT_MAX)
        TEXT_SET(m->skip, "MPI counts elements in an int: use a size under %s",
                 format_bytes(2 * GIB * dtype_bytes(m->dtype)).text);
    else if (!plan_fits(plan, m, GIVEN_MEMORY_SHARE, why))
        TEXT_SET(m->skip, "%s: use a smaller size", why);
    return !m->skip[0];
}

static bool same_size(const struct measurement *a, const struct measurement *b)
{
    return a->workload == b->workload && memcmp(&a->extent, &b->extent, sizeof a->extent) == 0;
}

enum status plan_choose_sizes(struct plan *plan)
{
    for (int i = 0; i < workload_count; i++)
        if (workload_is_headline(i))
            choose_default(plan, &workload_catalog[i]);

    bool too_large[PLAN_MAX] = {0};
    for (int i = 0; i < plan->count; i++)
        too_large[i] = !plan->items[i].skip[0] && !check_size(plan, &plan->items[i]);
    /* A size that fits nowhere is refused. One that fits only some results skips the rest. */
    for (int i = 0; i < plan->count; i++) {
        const struct measurement *m = &plan->items[i];
        bool runs = !too_large[i];
        for (int j = 0; j < plan->count && !runs; j++)
            runs = !plan->items[j].skip[0] && same_size(m, &plan->items[j]);
        char label[96];
        measurement_label(m, label, sizeof label);
        if (!runs)
            return FAIL(m->size_class == SIZE_GIVEN ? STATUS_USAGE : STATUS_ENVIRONMENT,
                        "%s cannot run: %s", label, m->skip);
    }
    return STATUS_OK;
}
