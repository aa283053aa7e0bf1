#include "shared/protocol/workload.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "shared/base/names.h"
#include "shared/base/text.h"

int workload_find(const char *name, const char *variant)
{
    for (int i = 0; i < workload_count; i++)
        if (strcmp(workload_catalog[i].name, name) == 0 &&
            (!variant || strcmp(workload_catalog[i].variant, variant) == 0))
            return i;
    return -1;
}

bool workload_is_headline(int index)
{
    return index == 0 ||
           strcmp(workload_catalog[index].name, workload_catalog[index - 1].name) != 0;
}

double workload_unit_scale(int index)
{
    return workload_at(index)->unit[0] == 'G' ? 1e-9 : 1;
}

bool task_is(const struct task *task, const char *variant)
{
    return strcmp(workload_catalog[task->workload].variant, variant) == 0;
}

static void name_shape(struct shape s, struct task_names *names)
{
    TEXT_SET(names->id_size, "shape=%" PRIu64 "x%" PRIu64 "x%" PRIu64, s.m, s.n, s.k);
    TEXT_SET(names->label_size, "%" PRIu64, s.m);
    if (s.n != s.m || s.k != s.m)
        TEXT_ADD(names->label_size, "x%" PRIu64 "x%" PRIu64, s.n, s.k);
}

struct task_names task_names(const struct task *task)
{
    const struct catalog_row *row = &workload_catalog[task->workload];
    const bool shaped = row->workload->options & TAKES_SHAPE;
    const bool sized = row->workload->options & TAKES_SIZE;
    struct task_names names = {.variant = row->variant, .size_bytes = task->extent.bytes};
    if (!workload_is_headline(task->workload) || row->opt_in)
        TEXT_SET(names.label_variant, "%s", row->variant);
    if (shaped)
        name_shape(task->extent.shape, &names);
    if (sized || !shaped) /* an id without either says "size=0" */
        TEXT_ADD(names.id_size, "%ssize=%" PRIu64, shaped ? "/" : "", task->extent.bytes);
    if (sized)
        TEXT_ADD(names.label_size, "%s%s", shaped ? " + " : "",
                 format_bytes(task->extent.bytes).text);
    if (row->workload->name)
        row->workload->name(task, &names);
    return names;
}

static uint64_t power_of_two_from(uint64_t least)
{
    uint64_t power = 1;
    while (power < least)
        power *= 2;
    return power;
}

uint64_t filling_bytes(const struct hardware *hardware)
{
    return power_of_two_from(hardware->gpu ? 16 * hardware->cache_bytes
                                           : hardware->cache_bytes * 2 / 3);
}

struct shape filling_shape(const struct hardware *hardware)
{
    const double least = hardware->gpu ? fmin(8192, 64 * hardware->gpu->processors)
                                       : fmin(4096, 512 * sqrt(hardware->threads + 1));
    const uint64_t edge = power_of_two_from((uint64_t)least);
    return (struct shape){.m = edge, .n = edge, .k = edge};
}

enum status applies_to_gpus(const struct task *task, const struct hardware *hardware)
{
    if (hardware->gpu)
        return STATUS_OK;
    return FAIL(STATUS_UNSUPPORTED, "%s needs a GPU, and this run is on the CPU",
                workload_catalog[task->workload].name);
}

enum status hardware_multiplies(const struct hardware *hardware, enum dtype dtype)
{
    static const int least_capability[DTYPE_COUNT] = {
        [DTYPE_TF32] = 80, [DTYPE_BF16] = 80, [DTYPE_FP8] = 89};
    const struct gpu *gpu = hardware->gpu;
    const int least = least_capability[dtype];
    if (dtype > DTYPE_FP8)
        return FAIL(STATUS_UNSUPPORTED, "%s is a type of the collectives only", dtype_names[dtype]);
    if (!gpu && dtype != DTYPE_F32 && dtype != DTYPE_F64)
        return FAIL(STATUS_UNSUPPORTED, "%s needs a GPU; the CPU backend has f32 and f64",
                    dtype_names[dtype]);
    if (gpu && gpu->capability < least)
        return FAIL(STATUS_UNSUPPORTED, "%s needs compute capability %d.%d, and the %s has %d.%d",
                    dtype_names[dtype], least / 10, least % 10, gpu->name, gpu->capability / 10,
                    gpu->capability % 10);
    return STATUS_OK;
}
