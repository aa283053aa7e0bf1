/* The table of GPU models as docs/gpus.md. */
#include <stdio.h>

#include "rank/manual/pages.h"
#include "shared/base/gpu_models.h"

static const char *const floor_tests[] = {[FLOOR_MEMORY] = "`memory`",
                                          [FLOOR_MATMUL] = "`matmul`",
                                          [FLOOR_PEER_COPY] = "`peer`",
                                          [FLOOR_ALLREDUCE] = "`allreduce`"};

/* The cell stays empty for 0 and NaN. */
static void put_cell(double number)
{
    if (number > 0)
        printf(" %g", number);
    fputs(" |", stdout);
}

static void put_model(const struct gpu_model *model)
{
    printf("| %s |", model->name);
    put_cell(model->tf32);
    put_cell(model->half);
    put_cell(model->fp8);
    put_cell(model->nvlinks);
    puts(model->beside_grace ? " yes |" : " |");
}

static void put_floor(const struct gpu_model *model, const struct gpu_floor *floor)
{
    printf("| %s | %s", model->name, floor_tests[floor->kind]);
    if (floor->gpus)
        printf(" on %d GPUs", floor->gpus);
    printf(" | %.0f %s | %s", floor->least, floor->kind == FLOOR_MATMUL ? "GFLOP/s" : "GB/s",
           floor->basis);
    if (floor->source)
        printf(" in [%s](%s)", floor->source->title, floor->source->url);
    puts(" |");
}

void write_gpus_page(void)
{
    puts("# GPU models\n\n" WRITTEN_FROM "the table of GPU models.\n"
         "A row is chosen by the driver's exact name for the GPU. Other GPUs run every test, "
         "without a\ntensor-core peak, and are held to [their own "
         "links](verdicts.md#floors).\n\n## Models\n");
    printf("Peaks are dense TFLOP/s on the tensor cores, as NVIDIA specifies them and as collected "
           "in\n[%s](%s).\n",
           gpu_peaks_source->title, gpu_peaks_source->url);
    puts("Where NVLinks are given, `accept` expects that many to be active on each GPU of a node "
         "with several.\nBeside a Grace CPU, PCIe carries no data, so its width is not judged; "
         "that also holds for any other\nname with the word GH200, or a word that starts with "
         "GB.\n\n"
         "| GPU | tf32 | f16, bf16 | fp8 | NVLinks | Beside Grace |\n|---|---|---|---|---|---|");
    for (const struct gpu_model *model = gpu_models; model->name; model++)
        put_model(model);
    puts("\n## Floors\n\n"
         "`accept` expects at least these, [where their conditions "
         "hold](verdicts.md#floors).\n"
         "They come from figures that others have published, not from measurements with "
         "gpubench.\n\n"
         "| GPU | Test | Floor | From |\n|---|---|---|---|");
    for (const struct gpu_model *model = gpu_models; model->name; model++)
        for (const struct gpu_floor *floor = model->floors; floor->least > 0; floor++)
            put_floor(model, floor);
}
