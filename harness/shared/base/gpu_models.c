#include "shared/base/gpu_models.h"

#include <math.h>
#include <string.h>

#include "shared/base/status.h"

static const struct publication azure_guide = {"Azure's AI benchmarking guide",
                                               "https://github.com/Azure/AI-benchmarking-guide"};
static const struct publication azure_checks = {"Azure's node health checks",
                                                "https://github.com/Azure/azurehpc-health-checks"};
static const struct publication bekman = {"Stas Bekman's Machine Learning Engineering",
                                          "https://github.com/stas00/ml-engineering"};
static const struct publication cluster_logs = {"the logs of nccl-tests-cluster",
                                                "https://github.com/xxrjun/nccl-tests-cluster"};

/* They are collected in its compute/accelerator/README.md. */
const struct publication *const gpu_peaks_source = &bekman;

/* The names are from NVIDIA's open-gpu-kernel-modules. */
/* clang-format off */
const struct gpu_model gpu_models[] = {
    {.name = "NVIDIA A100-PCIE-40GB", .tf32 = 156, .half = 312, .fp8 = NAN},
    {.name = "NVIDIA A100 80GB PCIe", .tf32 = 156, .half = 312, .fp8 = NAN},
    {.name = "NVIDIA A100-SXM4-40GB", .tf32 = 156, .half = 312, .fp8 = NAN,
     .nvlinks = 12, .floors = {
        {.kind = FLOOR_PEER_COPY, .gpus = 8, .least = 210,
         .basis = "the floor of 235", .source = &azure_checks},
        {.kind = FLOOR_ALLREDUCE, .gpus = 8, .least = 190,
         .basis = "the floor of 228, at 8 GiB,", .source = &azure_checks},
    }},
    {.name = "NVIDIA A100-SXM4-80GB", .tf32 = 156, .half = 312, .fp8 = NAN,
     .nvlinks = 12, .floors = {
        {.kind = FLOOR_MEMORY, .least = 1450,
         .basis = "1700 measured", .source = &azure_guide},
        {.kind = FLOOR_MATMUL, .least = 210e3,
         .basis = "253,700 measured in f16", .source = &azure_guide},
        {.kind = FLOOR_PEER_COPY, .gpus = 8, .least = 210,
         .basis = "the floor of 238", .source = &azure_checks},
        {.kind = FLOOR_ALLREDUCE, .gpus = 8, .least = 190,
         .basis = "228 measured", .source = &azure_guide},
    }},
    {.name = "NVIDIA L40S", .tf32 = 183, .half = 362, .fp8 = 733},
    {.name = "NVIDIA H100 PCIe", .tf32 = 378, .half = 756, .fp8 = 1513},
    {.name = "NVIDIA H100 80GB HBM3", .tf32 = 494.5, .half = 989, .fp8 = 1979,
     .nvlinks = 18, .floors = {
        {.kind = FLOOR_MEMORY, .least = 2520,
         .basis = "2970 measured", .source = &azure_guide},
        {.kind = FLOOR_MATMUL, .least = 540e3,
         .basis = "half of the 1,290,100 measured in fp8", .source = &azure_guide},
        {.kind = FLOOR_PEER_COPY, .gpus = 8, .least = 300,
         .basis = "the floor of 335", .source = &azure_checks},
        {.kind = FLOOR_ALLREDUCE, .gpus = 8, .least = 395,
         .basis = "466 measured", .source = &azure_guide},
        {.kind = FLOOR_ALLREDUCE, .gpus = 4, .least = 300,
         .basis = "356 measured", .source = &cluster_logs},
    }},
    {.name = "NVIDIA H200", .tf32 = 494.5, .half = 989, .fp8 = 1979,
     .nvlinks = 18, .floors = {
        {.kind = FLOOR_MEMORY, .least = 3520,
         .basis = "4150 measured", .source = &azure_guide},
        {.kind = FLOOR_MATMUL, .least = 540e3,
         .basis = "half of the 1,300,600 measured in fp8", .source = &azure_guide},
        {.kind = FLOOR_PEER_COPY, .gpus = 8, .least = 300,
         .basis = "the floor of 335", .source = &azure_checks},
        {.kind = FLOOR_ALLREDUCE, .gpus = 8, .least = 395,
         .basis = "468 measured", .source = &azure_guide},
        {.kind = FLOOR_ALLREDUCE, .gpus = 4, .least = 290,
         .basis = "363 measured at 8 GiB or more", .source = &bekman},
    }},
    {.name = "NVIDIA GH200 120GB", .tf32 = 494.5, .half = 989, .fp8 = 1979, .beside_grace = true},
    {.name = "NVIDIA GH200 480GB", .tf32 = 494.5, .half = 989, .fp8 = 1979, .beside_grace = true},
    {.name = "NVIDIA GH200 144G HBM3e", .tf32 = 494.5, .half = 989, .fp8 = 1979, .beside_grace = true},
    {.name = "NVIDIA B200", .tf32 = 1125, .half = 2250, .fp8 = 4500,
     .nvlinks = 18, .floors = {
        {.kind = FLOOR_MEMORY, .least = 5600,
         .basis = "86% of its bus's 7670, the share that an H200 reaches"},
        {.kind = FLOOR_MATMUL, .least = 1050e3,
         .basis = "57% of its specification, the share of a GB200", .source = &azure_guide},
        {.kind = FLOOR_ALLREDUCE, .gpus = 8, .least = 610,
         .basis = "723 measured", .source = &bekman},
        {.kind = FLOOR_ALLREDUCE, .gpus = 4, .least = 530,
         .basis = "673 measured at 8 GiB or more", .source = &bekman},
    }},
    {.name = "NVIDIA B300 SXM6 AC", .tf32 = 1125, .half = 2250, .fp8 = 4500, .nvlinks = 18},
    {.name = "NVIDIA GB200", .tf32 = 1250, .half = 2500, .fp8 = 5000, .nvlinks = 18, .beside_grace = true},
    {.name = "NVIDIA GB300", .tf32 = 1250, .half = 2500, .fp8 = 5000, .nvlinks = 18, .beside_grace = true},
    {0},
};
/* clang-format on */

/* Older drivers, as seen in old logs, leave the maker out of the name. */
static bool is_old_name(const char *listed, const char *name)
{
    static const char maker[] = "NVIDIA ";
    return strncmp(listed, maker, strlen(maker)) == 0 && strcmp(listed + strlen(maker), name) == 0;
}

const struct gpu_model *gpu_model_find(const char *name)
{
    for (const struct gpu_model *model = gpu_models; model->name; model++)
        if (strcmp(model->name, name) == 0 || is_old_name(model->name, name))
            return model;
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
    const struct gpu_model *model = gpu_model_find(name);
    if (model)
        return model->beside_grace;
    /* These families have more names than the table lists, and so do their MIG devices. */
    return strstr(name, "GH200") || strstr(name, " GB");
}

bool gpu_may_lack_nvlink(const char *name)
{
    /* Cards that take a bridge, or have no NVLink. Modules on a board are named otherwise. */
    static const char *const marks[] = {"PCIe",   "PCIE",  " NVL",  "RTX",  "GeForce",
                                        "Quadro", "TITAN", "Tesla", " A10", " A16",
                                        " A2",    " A30",  " A40",  " L2",  " L4"};
    for (int i = 0; i < COUNT_OF(marks); i++)
        if (strstr(name, marks[i]))
            return !strstr(name, "SXM");
    return false;
}

double pcie_link_rate(int generation, int lanes)
{
    /* By generation: GB/s in one lane, after line coding. */
    static const double lane_rates[] = {NAN, 0.25, 0.5, 0.985, 1.969, 3.938, 7.563};
    if (generation < 1 || generation >= COUNT_OF(lane_rates) || lanes < 1)
        return NAN;
    return lane_rates[generation] * lanes;
}
