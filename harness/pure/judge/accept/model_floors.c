/* The floors of the table of GPU models, and the conditions under which each applies. */
#include <math.h>
#include <string.h>

#include "pure/judge/accept/floors.h"
#include "shared/base/gpu_models.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

enum { MATMUL_LEAST_EDGE = 8192 };

static bool floor_is_for(const struct gpu_floor *floor, enum test test)
{
    switch (floor->kind) {
    case FLOOR_MEMORY:
        return test == TEST_MEMORY;
    case FLOOR_MATMUL:
        return test == TEST_MATMUL || test == TEST_BURN;
    case FLOOR_PEER_COPY:
        return test == TEST_PEER;
    case FLOOR_ALLREDUCE:
        return test == TEST_ALLREDUCE || test == TEST_BURN_NODE;
    }
    return false;
}

/* A setting that takes NCCL off its fastest path, or NULL. */
static const char *slowing_nccl_setting(const struct view *report)
{
    static const char *const names[] = {"NCCL_ALGO",         "NCCL_PROTO",    "NCCL_P2P_DISABLE",
                                        "NCCL_P2P_LEVEL",    "NCCL_MAX_CTAS", "NCCL_NTHREADS",
                                        "NCCL_MAX_NCHANNELS"};
    const cJSON *environment = json_member(json_member(report->json, "run"), "environment");
    for (int i = 0; i < COUNT_OF(names); i++)
        if (*json_text(environment, names[i]) && !json_is(environment, names[i], "0"))
            return names[i];
    return json_is(environment, "NCCL_NVLS_ENABLE", "0") ? "NCCL_NVLS_ENABLE" : NULL;
}

/* Each check_ function writes why the floor does not apply, or leaves `why` empty. */

static void check_matmul(const struct figure *figure, char *why, size_t size)
{
    const struct conditions *conditions = &figure->conditions;
    const bool large = conditions->depth >= MATMUL_LEAST_EDGE &&
                       conditions->size >= 2.0 * MATMUL_LEAST_EDGE * MATMUL_LEAST_EDGE;
    const bool half =
        strcmp(conditions->dtype, "bf16") == 0 || strcmp(conditions->dtype, "f16") == 0;
    if (!large || !half)
        text_format(why, size, "it is for bf16 or f16 at %d or larger", MATMUL_LEAST_EDGE);
    else if (power_is_lowered(figure->device))
        text_format(why, size, "it is for the default power limit");
}

static void check_conditions(const struct gpu_floor *floor, const struct figure *figure, char *why,
                             size_t size)
{
    const bool copies = floor->kind == FLOOR_PEER_COPY;
    const uint64_t least_bytes = copies ? 256 * MIB : GIB;
    if (floor->kind == FLOOR_MATMUL)
        check_matmul(figure, why, size);
    else if (figure->conditions.size < (double)least_bytes)
        text_format(why, size, "it is for %s or more", format_bytes(least_bytes).text);
    else if (floor->kind == FLOOR_ALLREDUCE && slowing_nccl_setting(figure->report))
        text_format(why, size, "%s is set", slowing_nccl_setting(figure->report));
}

static struct floor apply(const struct gpu_floor *row, const struct figure *figure)
{
    struct floor floor = {.least = NAN};
    check_conditions(row, figure, floor.basis, sizeof floor.basis);
    if (floor.basis[0])
        return floor;
    floor.least = row->least;
    TEXT_SET(floor.basis, "the built-in table, from %s", row->basis);
    if (row->source)
        TEXT_ADD(floor.basis, " in %s", row->source->title);
    return floor;
}

struct floor model_floor(const struct figure *figure)
{
    const struct conditions *conditions = &figure->conditions;
    const struct gpu_model *model = gpu_model_find(conditions->model);
    struct floor none = {.least = NAN};
    if (!model)
        return none;
    char other_counts[32] = "";
    for (const struct gpu_floor *row = model->floors; row->least > 0; row++) {
        if (!floor_is_for(row, conditions->test))
            continue;
        if (!row->gpus || row->gpus == conditions->gpus)
            return apply(row, figure);
        TEXT_ADD(other_counts, "%s%d", *other_counts ? " or " : "", row->gpus);
    }
    if (*other_counts)
        TEXT_SET(none.basis, "it is for %s GPUs, not %d", other_counts, conditions->gpus);
    return none;
}

bool model_has_floors(const char *name)
{
    const struct gpu_model *model = gpu_model_find(name);
    return model && model->floors[0].least > 0;
}
