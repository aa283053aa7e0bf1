#include "rank/plan/peak.h"

#include <string.h>

#include "shared/base/gpu_models.h"
#include "shared/base/text.h"

static const struct peak unknown = {NAN, "unknown"};

static struct peak arithmetic_peak(const struct gpu *gpu, enum dtype dtype)
{
    const struct gpu_model *model = gpu_model_find(gpu->name);
    const int width = gpu_f32_width(gpu->capability);
    if (dtype == DTYPE_F32 && width && gpu->kilohertz)
        return (struct peak){2e-6 * width * gpu->processors * gpu->kilohertz,
                             "multiprocessors and clock"};
    if (model && dtype == DTYPE_TF32)
        return (struct peak){1e3 * model->tf32, "specification"};
    if (model && (dtype == DTYPE_F16 || dtype == DTYPE_BF16))
        return (struct peak){1e3 * model->half, "specification"};
    if (model && dtype == DTYPE_FP8)
        return (struct peak){1e3 * model->fp8, "specification"};
    return unknown;
}

static struct peak link_peak(const struct gpu *gpu, int directions)
{
    /* GB/s in one lane and direction, after line coding. */
    static const double lanes[] = {NAN, 0.25, 0.5, 0.985, 1.969, 3.938, 7.563};
    bool beside_grace = strstr(gpu->name, "GH200") || strstr(gpu->name, " GB"); /* no PCIe there */
    if (beside_grace || gpu->integrated || gpu->link_generation < 1 ||
        gpu->link_generation >= COUNT_OF(lanes) || !gpu->link_width)
        return unknown;
    return (struct peak){directions * lanes[gpu->link_generation] * gpu->link_width, "PCIe link"};
}

struct peak peak_of(const struct measurement *m, int position)
{
    const struct lane *lane = &m->layout->lanes[position];
    const struct gpu *gpu = &lane->place.gpu;
    const enum bound bound = workload_catalog[m->workload].bound;
    if (m->layout->backend == BACKEND_CUDA && workload_catalog[m->workload].trains) {
        struct peak peak = arithmetic_peak(gpu, m->dtype);
        peak.rate *= 1e9 / gpt_flops_per_token(m->train.shape);
        return peak;
    }
    if (m->layout->backend != BACKEND_CUDA || bound == BOUND_UNKNOWN)
        return unknown;
    if (bound == BOUND_ARITHMETIC)
        return arithmetic_peak(gpu, m->dtype);
    if (bound != BOUND_MEMORY)
        return link_peak(gpu, bound == BOUND_BOTH_WAYS ? 2 : 1);
    if (measurement_task(m, position).spilled) { /* two of its three buffers go one way */
        struct peak link = link_peak(gpu, 1);
        link.rate *= 1.5;
        return link;
    }
    /* These have only a part of the memory's bandwidth, or share it with the CPU. */
    if (lane_is_mig(lane) || gpu->integrated || gpu->memory_bytes_per_second <= 0)
        return unknown;
    return (struct peak){gpu->memory_bytes_per_second * 1e-9, "memory clock and bus width"};
}
