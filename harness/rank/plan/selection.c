/* Which workloads the options select, and whether the options make sense for them. */
#include <string.h>

#include "rank/plan/plan.h"
#include "rank/plan/training.h"
#include "shared/base/text.h"

static bool variant_named(const struct options *options, int workload)
{
    return list_has(&options->variants,
                    text_index(variant_names(), workload_catalog[workload].variant));
}

/* --variants narrows only the workloads that it names a variant of. */
bool variants_given(const struct options *options, int workload)
{
    for (int i = 0; i < workload_count; i++)
        if (strcmp(workload_catalog[i].name, workload_catalog[workload].name) == 0 &&
            variant_named(options, i))
            return true;
    return false;
}

bool workload_selected(const struct options *options, int index)
{
    const struct catalog_row *row = &workload_catalog[index];
    const bool opt_in_workload = workload_catalog[workload_find(row->name, NULL)].opt_in;
    if (options->program.word_count)
        return false;
    if (options->workloads.count) {
        if (!list_has(&options->workloads, text_index(workload_names(), row->name)))
            return false;
    } else if (opt_in_workload) {
        return false;
    } else if (plan_has_groups(options)) {
        return row->workload->teamwork == WORKS_AS_COLLECTIVE;
    }
    if (variants_given(options, index))
        return variant_named(options, index);
    if (row->workload->f32_only && options->dtypes.count && !list_has(&options->dtypes, DTYPE_F32))
        return false;
    return opt_in_workload || !row->opt_in;
}

enum status plan_check_options(struct plan *plan)
{
    const struct options *o = plan->options;
    unsigned taken = 0;
    bool collective = false, sums = false, varied = false, communicates = false;
    for (int i = 0; i < workload_count; i++) {
        if (workload_selected(o, i)) {
            taken |= workload_at(i)->options;
            collective |= workload_at(i)->teamwork == WORKS_AS_COLLECTIVE;
            sums |= workload_at(i)->teamwork == WORKS_AND_SUMS;
            communicates |= workload_at(i)->needs_two_ranks;
            varied |= variant_named(o, i);
        }
    }
    const bool sized = taken & TAKES_SIZE, shaped = taken & TAKES_SHAPE,
               trains = taken & TAKES_MODEL;
    if (list_largest(&o->ranks) > plan->spread->count)
        return FAIL(STATUS_USAGE, "--ranks asks for %d ranks, but the job has %d",
                    list_largest(&o->ranks), plan->spread->count);
    if (!(taken & TAKES_DTYPE) && list_largest(&o->dtypes) != DTYPE_F32)
        return FAIL(STATUS_USAGE, "--dtype: these workloads are f32 only; matmul, train and the "
                                  "collectives have other types");
    if (plan_has_groups(o) && !collective)
        return FAIL(STATUS_USAGE, "--pairs and --groups need a collective among the workloads");
    if (o->collective.root >= plan->spread->count)
        return FAIL(STATUS_USAGE, "--root is %d, but the job's ranks end at %d", o->collective.root,
                    plan->spread->count - 1);
    if (o->share.count && plan->spread->backend == BACKEND_CPU)
        return FAIL(STATUS_USAGE, "--share packs ranks on a GPU, and this run is on the CPU");
    struct gpt_shape shape;
    if (trains)
        TRY(training_shape(&o->train, plan->spread->backend, NULL, &shape));

    /* One config may serve many runs, so these are no errors; but the user should hear of them. */
    const bool no_mps = o->modes.count && !list_has(&o->modes, MODE_MPS);
    const struct {
        bool idle;
        const char *why;
    } checks[] = {
        {o->program.word_count && o->scaling == SCALING_STRONG,
         "--scaling has no effect on your own program"},
        {o->sizes.count && !sized, "--size has no effect on these workloads; matmul takes --shape"},
        {o->shapes.count && !shaped, "--shape has no effect without matmul"},
        {o->variants.count && !varied, "--variants names no variant of these workloads"},
        {!trains && (o->train.preset || o->train.batch || o->train.micro_batch ||
                     memcmp(&o->train.shape, &(struct gpt_shape){0}, sizeof shape) != 0),
         "the model and its batch have no effect without --workloads train"},
        {!trains && o->train.attention, "--attention has no effect without --workloads train"},
        {o->transport && !collective && !sums, "--transport has no effect without a collective"},
        {!collective && (o->collective.ops.count || o->collective.placements.count ||
                         o->collective.graph || o->collective.registration),
         "--op, --placement, --graph and --register are only for the collective workloads, such as "
         "allreduce"},
        {o->share.count && o->workloads.count && communicates,
         "--share has no effect on a workload that needs two ranks; to put its ranks on one GPU, "
         "use --np N --devices 0"},
        {o->collective.pair_rounds && !plan_has_groups(o),
         "--pair-rounds has no effect without --pairs"},
        {no_mps && (o->mps_thread_percentages.count || o->mps_memory_bytes),
         "the MPS limits have no effect without mode mps"},
        {o->threads > 1 && plan->spread->backend != BACKEND_CPU, "--threads has no effect on GPUs"},
    };
    for (int i = 0; i < COUNT_OF(checks); i++)
        if (checks[i].idle)
            TEXT_ADD(plan->idle_options, "%s%s", plan->idle_options[0] ? "; " : "", checks[i].why);
    return STATUS_OK;
}
