#include "shared/base/gpu_models.h"

#include <math.h>
#include <string.h>

#include "shared/base/status.h"

/* The figures are those collected in Stas Bekman's Machine Learning Engineering,
 * compute/accelerator/README.md. The names are from NVIDIA's open-gpu-kernel-modules. */
/* clang-format off */
static const struct gpu_model models[] = {
    {"NVIDIA A100-PCIE-40GB",   156,   312,  NAN},
    {"NVIDIA A100 80GB PCIe",   156,   312,  NAN},
    {"NVIDIA A100-SXM4-40GB",   156,   312,  NAN},
    {"NVIDIA A100-SXM4-80GB",   156,   312,  NAN},
    {"NVIDIA L40S",             183,   362,  733},
    {"NVIDIA H100 PCIe",        378,   756,  1513},
    {"NVIDIA H100 80GB HBM3",   494.5, 989,  1979},
    {"NVIDIA H200",             494.5, 989,  1979},
    {"NVIDIA GH200 120GB",      494.5, 989,  1979},
    {"NVIDIA GH200 480GB",      494.5, 989,  1979},
    {"NVIDIA GH200 144G HBM3e", 494.5, 989,  1979},
    {"NVIDIA B200",             1125,  2250, 4500},
    {"NVIDIA B300 SXM6 AC",     1125,  2250, 4500},
    {"NVIDIA GB200",            1250,  2500, 5000},
    {"NVIDIA GB300",            1250,  2500, 5000},
};
/* clang-format on */

const struct gpu_model *gpu_model_find(const char *name)
{
    for (int i = 0; i < COUNT_OF(models); i++)
        if (strcmp(models[i].name, name) == 0)
            return &models[i];
    return NULL;
}

int gpu_f32_width(int capability)
{
    /* As in helper_cuda.h of NVIDIA's cuda-samples. */
    static const struct {
        int capability, width;
    } widths[] = {{70, 64},   {72, 64},   {75, 64},   {80, 64},   {86, 128},
                  {87, 128},  {89, 128},  {90, 128},  {100, 128}, {101, 128},
                  {103, 128}, {110, 128}, {120, 128}, {121, 128}};
    for (int i = 0; i < COUNT_OF(widths); i++)
        if (widths[i].capability == capability)
            return widths[i].width;
    return 0;
}

bool gpu_is_beside_grace(const char *name)
{
    return strstr(name, "GH200") || strstr(name, " GB");
}
