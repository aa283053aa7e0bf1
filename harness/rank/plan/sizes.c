/* Sizes that follow the device, and whether a size fits. */
#include <math.h>
#include <string.h>

#include "rank/plan/training.h"
#include "shared/base/text.h"

#define SMALLEST_BYTES (4 * KIB)
enum { SMALL_BYTES_DIVISOR = 1024, SMALL_EDGE_DIVISOR = 16, SMALLEST_EDGE = 16 };
enum { LARGE_AT_LEAST = 4 }; /* times the smallest size */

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

bool measurement_extent_is_given(const struct measurement *m)
{
    const unsigned options = workload_at(m->workload)->options;
    return (m->given.bytes || !(options & TAKES_SIZE)) &&
           (m->given.shape.m || !(options & TAKES_SHAPE));
}

void measurement_fill_extent(struct measurement *m, struct extent extent)
{
    const unsigned options = workload_at(m->workload)->options;
    m->extent = m->given;
    if (options & TAKES_SIZE && !m->given.bytes)
        m->extent.bytes = extent.bytes;
    if (options & TAKES_SHAPE && !m->given.shape.m)
        m->extent.shape = extent.shape;
}

/* All variants of a workload have the same default sizes. */
static bool takes_default(const struct measurement *m, const char *name)
{
    return m->size_class != SIZE_GIVEN && strcmp(workload_catalog[m->workload].name, name) == 0;
}

/* Default products are square. `least` is in multiples of the smallest size. */
static struct extent extent_from(uint64_t bytes, uint64_t edge, uint64_t least)
{
    bytes = bytes > least * SMALLEST_BYTES ? bytes : least * SMALLEST_BYTES;
    edge = edge > least * SMALLEST_EDGE ? edge : least * SMALLEST_EDGE;
    return (struct extent){.bytes = bytes, .shape = {.m = edge, .n = edge, .k = edge}};
}

/* What the workload asks for on the smallest device of the job, and on its slowest transport. */
static struct extent wanted_extent(const struct plan *plan, const char *name)
{
    const struct measurement whole_job = {.layout = plan->spread};
    uint64_t bytes = UINT64_MAX, edge = UINT64_MAX;
    unsigned transports_seen = 0;
    for (const struct measurement *m = plan->items; m < plan->items + plan->count; m++) {
        if (!takes_default(m, name) || transports_seen & 1U << m->transport)
            continue;
        transports_seen |= 1U << m->transport;
        const struct task task = measurement_settings(m, 0);
        for (int i = 0; i < plan->spread->count; i++) {
            const struct hardware hardware = measurement_hardware(&whole_job, i);
            const struct extent own = workload_at(m->workload)->large_extent(&task, &hardware);
            bytes = smaller(bytes, own.bytes);
            edge = smaller(edge, own.shape.m);
        }
    }
    return extent_from(bytes, edge, LARGE_AT_LEAST);
}

/* Gives the workload's results this large size and the small one to match; true if all fit. */
static bool apply_size(struct plan *plan, const char *name, struct extent large)
{
    const struct extent small =
        extent_from(large.bytes / SMALL_BYTES_DIVISOR, large.shape.m / SMALL_EDGE_DIVISOR, 1);
    bool all_fit = true;
    for (struct measurement *m = plan->items; m < plan->items + plan->count; m++) {
        char why[REASON_MAX];
        if (!takes_default(m, name))
            continue;
        measurement_fill_extent(m, m->size_class == SIZE_LARGE ? large : small);
        if (all_fit && !m->skip[0])
            all_fit = plan_fits(plan, m, DEFAULT_MEMORY_SHARE, why) && !measurement_spills(m);
    }
    return all_fit;
}

static void choose_default(struct plan *plan, const char *name)
{
    struct extent large = wanted_extent(plan, name);
    while (!apply_size(plan, name, large)) {
        const struct extent half = extent_from(large.bytes / 2, large.shape.m / 2, LARGE_AT_LEAST);
        if (memcmp(&half, &large, sizeof half) == 0)
            return;
        large = half;
    }
}

static void ask_workload(struct measurement *m)
{
    const struct workload *workload = workload_at(m->workload);
    for (int i = 0; workload->takes_extent && i < m->lanes && !m->skip[0]; i++) {
        const struct task task = measurement_settings(m, i);
        if (workload->takes_extent(&task) != STATUS_OK)
            TEXT_SET(m->skip, "%s", failure_text());
    }
}

/* False if the size is too large, as opposed to unsuitable. */
static bool check_size(const struct plan *plan, struct measurement *m)
{
    const uint64_t parts = m->extent.bytes ? m->extent.bytes / sizeof(float) : m->extent.shape.m;
    char why[REASON_MAX];
    if (workload_at(m->workload)->options & TAKES_MODEL)
        return plan_fit_training(plan, m);
    if (m->divided && parts < (uint64_t)m->lanes)
        TEXT_SET(m->skip, "it is too small to divide among %d ranks: use a larger size", m->lanes);
    ask_workload(m);
    if (m->skip[0])
        return true;
    if (measurement_runs_in_ranks(m) && m->extent.bytes / dtype_bytes(m->dtype) > INT_MAX)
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
            choose_default(plan, workload_catalog[i].name);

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
            return FAIL(m->size_class == SIZE_GIVEN || m->given.bytes || m->given.shape.m
                            ? STATUS_USAGE
                            : STATUS_ENVIRONMENT,
                        "%s cannot run: %s", label, m->skip);
    }
    return STATUS_OK;
}
