#include "plan/peak.h"

#include <string.h>

#include "base/text.h"

static const struct peak unknown = {NAN, "unknown"};

/* Dense TFLOP/s as NVIDIA specifies them, by the driver's exact name for the GPU. Collected in Stas
 * Bekman's Machine Learning Engineering, compute/accelerator/README.md. */
static const struct {
    const char *name;
    double tf32, half, fp8;
} tensor_peaks[] = {
    {"NVIDIA A100-SXM4-40GB", 156, 312, NAN}, {"NVIDIA A100-SXM4-80GB", 156, 312, NAN},
    {"NVIDIA H100 PCIe", 378, 756, 1513},     {"NVIDIA H100 80GB HBM3", 494.5, 989, 1979},
    {"NVIDIA H200", 494.5, 989, 1979},        {"NVIDIA L40S", 183, 362, 733},
    {"NVIDIA B200", 1125, 2250, 4500},
};

static struct peak arithmetic_peak(const struct gpu *gpu, enum dtype dtype)
{
    /* f32 multiply-adds in a multiprocessor's clock, by compute capability. */
    static const int widths[][2] = {{75, 64},  {80, 64},   {86, 128}, {89, 128},
                                    {90, 128}, {100, 128}, {120, 128}};
    for (int i = 0; dtype == DTYPE_F32 && gpu->kilohertz && i < COUNT_OF(widths); i++)
        if (widths[i][0] == gpu->capability)
            return (struct peak){2e-6 * widths[i][1] * gpu->processors * gpu->kilohertz,
                                 "multiprocessors and clock"};
    for (int i = 0; dtype > DTYPE_F64 && i < COUNT_OF(tensor_peaks); i++)
        if (strcmp(tensor_peaks[i].name, gpu->name) == 0)
            return (struct peak){1e3 * (dtype == DTYPE_TF32  ? tensor_peaks[i].tf32
                                        : dtype == DTYPE_FP8 ? tensor_peaks[i].fp8
                                                             : tensor_peaks[i].half),
                                 "specification"};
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
