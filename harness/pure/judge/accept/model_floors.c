/* Floors for well-known GPUs. Each lies 10 to 20% under a published sustained figure, and applies
 * only under the conditions of that figure. docs/acceptance.md lists the sources. */
#include <math.h>
#include <string.h>

#include "pure/judge/accept/floors.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

#define A100_40 "NVIDIA A100-SXM4-40GB"
#define A100 "NVIDIA A100-SXM4-80GB"
#define H100 "NVIDIA H100 80GB HBM3"
#define H200 "NVIDIA H200"
#define B200 "NVIDIA B200"

#define AZURE " in Azure's AI benchmarking guide"
#define NHC " in Azure's node health checks"
#define BEKMAN " in Bekman's Machine Learning Engineering"

enum { LEAST_EDGE = 8192, PCIE_WIDTH = 16 };

static const struct row {
    const char *model;
    enum test test; /* matmul's rows serve the burn too, and h2d's serve d2h */
    int gpus;       /* 0 for any number */
    int generation; /* of PCIe, for copies to and from the host */
    double least;
    const char *source;
} rows[] = {
    {A100_40, TEST_H2D, 0, 4, 21, "the floor of 21" NHC},
    {A100_40, TEST_PEER, 8, 0, 210, "the floor of 235" NHC},
    {A100_40, TEST_ALLREDUCE, 8, 0, 190, "the floor of 228, at 8 GiB," NHC},

    {A100, TEST_MEMORY, 0, 0, 1450, "1700 measured" AZURE},
    {A100, TEST_MATMUL, 0, 0, 210e3, "253,700 measured in f16" AZURE},
    {A100, TEST_H2D, 0, 4, 21, "26 measured" AZURE},
    {A100, TEST_PEER, 8, 0, 210, "the floor of 238" NHC},
    {A100, TEST_ALLREDUCE, 8, 0, 190, "228 measured" AZURE},

    {H100, TEST_MEMORY, 0, 0, 2520, "2970 measured" AZURE},
    {H100, TEST_MATMUL, 0, 0, 540e3, "half of the 1,290,100 measured in fp8" AZURE},
    {H100, TEST_H2D, 0, 5, 43, "51 measured" AZURE},
    {H100, TEST_PEER, 8, 0, 300, "the floor of 335" NHC},
    {H100, TEST_ALLREDUCE, 8, 0, 395, "466 measured" AZURE},

    {H200, TEST_MEMORY, 0, 0, 3520, "4150 measured" AZURE},
    {H200, TEST_MATMUL, 0, 0, 540e3, "half of the 1,300,600 measured in fp8" AZURE},
    {H200, TEST_H2D, 0, 5, 43, "52 measured" AZURE},
    {H200, TEST_PEER, 8, 0, 300, "the floor of 335" NHC},
    {H200, TEST_ALLREDUCE, 8, 0, 395, "468 measured" AZURE},
    {H200, TEST_ALLREDUCE, 4, 0, 290, "363 measured at 8 GiB or more" BEKMAN},

    {B200, TEST_MEMORY, 0, 0, 5600, "86% of its bus's 7670, the share that an H200 reaches"},
    {B200, TEST_MATMUL, 0, 0, 1050e3, "57% of its specification, the share of a GB200" AZURE},
    {B200, TEST_H2D, 0, 5, 43, "51 measured on an H100 with the same link" AZURE},
    {B200, TEST_ALLREDUCE, 8, 0, 610, "723 measured" BEKMAN},
    {B200, TEST_ALLREDUCE, 4, 0, 530, "673 measured at 8 GiB or more" BEKMAN},
};

bool table_knows(const char *model)
{
    for (int i = 0; i < COUNT_OF(rows); i++)
        if (strcmp(rows[i].model, model) == 0)
            return true;
    return false;
}

int table_nvlinks(const char *model)
{
    return strcmp(model, A100_40) == 0 || strcmp(model, A100) == 0 ? 12
           : table_knows(model)                                    ? 18
                                                                   : 0;
}

/* A setting that takes NCCL off its fastest path, or NULL. */
static const char *detour(const cJSON *report)
{
    static const char *const names[] = {"NCCL_ALGO",         "NCCL_PROTO",    "NCCL_P2P_DISABLE",
                                        "NCCL_P2P_LEVEL",    "NCCL_MAX_CTAS", "NCCL_NTHREADS",
                                        "NCCL_MAX_NCHANNELS"};
    const cJSON *environment = json_member(json_member(report, "run"), "environment");
    for (int i = 0; i < COUNT_OF(names); i++)
        if (*json_text(environment, names[i]) && !json_is(environment, names[i], "0"))
            return names[i];
    return json_is(environment, "NCCL_NVLS_ENABLE", "0") ? "NCCL_NVLS_ENABLE" : NULL;
}

/* Adds what the row assumes and the figure does not meet; true if there is nothing. */
static bool meets(const struct row *row, const struct figure *figure, char *why, size_t size)
{
    const struct kind *kind = &figure->kind;
    const cJSON *link = figure->device ? json_member(figure->device->facts, "pcie") : NULL;
    const uint64_t least =
        row->test == TEST_MEMORY || row->test == TEST_ALLREDUCE ? GIB : 256 * MIB;
    if (row->test == TEST_MATMUL) {
        if (kind->depth < LEAST_EDGE || kind->size < 2.0 * LEAST_EDGE * LEAST_EDGE ||
            (strcmp(kind->dtype, "bf16") != 0 && strcmp(kind->dtype, "f16") != 0))
            text_append(why, size, "it is for bf16 or f16 at %d or larger", LEAST_EDGE);
        else if (power_is_lowered(figure->device))
            text_append(why, size, "it is for the default power limit");
    } else if (kind->size < (double)least) {
        text_append(why, size, "it is for %s or more", format_bytes(least).text);
    } else if (row->generation && (json_int(link, "max_generation") < row->generation ||
                                   json_int(link, "max_width") < PCIE_WIDTH)) {
        text_append(why, size, "it is for PCIe %d x%d, and the link is %s", row->generation,
                    PCIE_WIDTH, link ? "less" : "not known");
    } else if (row->test == TEST_ALLREDUCE && detour(figure->report)) {
        text_append(why, size, "%s is set", detour(figure->report));
    }
    return !*why;
}

struct floor table_floor(const struct figure *figure)
{
    const struct kind *kind = &figure->kind;
    const enum test test = kind->test == TEST_D2H         ? TEST_H2D
                           : kind->test == TEST_BURN      ? TEST_MATMUL
                           : kind->test == TEST_BURN_NODE ? TEST_ALLREDUCE
                                                          : kind->test;
    struct floor floor = {NAN};
    char counts[32] = "";
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (row->test != test || strcmp(row->model, kind->model) != 0)
            continue;
        if (row->gpus && row->gpus != kind->gpus) {
            TEXT_ADD(counts, "%s%d", *counts ? " or " : "", row->gpus);
            continue;
        }
        if (meets(row, figure, floor.basis, sizeof floor.basis)) {
            floor.least = row->least;
            TEXT_SET(floor.basis, "the built-in table, from %s", row->source);
        }
        return floor;
    }
    if (*counts)
        TEXT_SET(floor.basis, "it is for %s GPUs, not %d", counts, kind->gpus);
    return floor;
}
