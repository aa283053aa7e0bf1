#include "shared/protocol/peak.h"

#include "shared/base/gpu_models.h"
#include "shared/base/text.h"

struct peak arithmetic_peak(const struct gpu *gpu, enum dtype dtype)
{
    const struct gpu_model *model = gpu_model_find(gpu->name);
    const int width = gpu_f32_width(gpu->capability);
    if (dtype == DTYPE_F32 && width && gpu->kilohertz)
        return (struct peak){.rate = 2e-6 * width * gpu->processors * gpu->kilohertz,
                             .source = "multiprocessors and clock"};
    if (model && dtype == DTYPE_TF32)
        return (struct peak){.rate = 1e3 * model->tf32, .source = "specification"};
    if (model && (dtype == DTYPE_F16 || dtype == DTYPE_BF16))
        return (struct peak){.rate = 1e3 * model->half, .source = "specification"};
    if (model && dtype == DTYPE_FP8)
        return (struct peak){.rate = 1e3 * model->fp8, .source = "specification"};
    return PEAK_UNKNOWN;
}

struct peak memory_peak(const struct gpu *gpu)
{
    /* A MIG device has only a part of the bandwidth, and an integrated GPU shares it with the CPU.
     */
    if (text_starts(gpu->uuid, "MIG-") || gpu->integrated || gpu->memory_bytes_per_second <= 0)
        return PEAK_UNKNOWN;
    return (struct peak){.rate = gpu->memory_bytes_per_second * 1e-9,
                         .source = "memory clock and bus width"};
}

struct peak link_peak(const struct gpu *gpu, double directions)
{
    const double rate = pcie_link_rate(gpu->link_generation, gpu->link_width);
    if (gpu_is_beside_grace(gpu->name) || gpu->integrated || isnan(rate))
        return PEAK_UNKNOWN; /* the data of the first two does not go by PCIe */
    return (struct peak){.rate = directions * rate, .source = "PCIe link"};
}
