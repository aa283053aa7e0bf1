#include "rank/plan/training.h"

#include "shared/base/text.h"

#define GPT2_LEARNING_RATE 6e-4
#define LEARNING_RATE_MAX 2e-3
#define CHOSEN_MEMORY_SHARE 0.8 /* the rest is for contexts, libraries and NCCL */
enum { WARMUP_STEPS_MAX = 2000 };
/* A pass of this many tokens fills a GPU, or stays in a core's caches. */
enum { GPU_PASS_TOKENS = 16384, THREAD_PASS_TOKENS = 512 };

const char *const train_dtype_names[] = {"auto", "f32", "bf16", NULL};

enum status training_shape(const struct train_options *options, enum backend backend,
                           const struct gpt_shape *saved, struct gpt_shape *shape)
{
    const struct gpt_shape given = options->shape;
    const int usual = backend == BACKEND_CUDA ? PRESET_GPT2 : PRESET_TINY;
    if (options->preset)
        *shape = gpt_presets[options->preset];
    else
        *shape = saved ? *saved : gpt_presets[usual];
    const struct {
        const char *name;
        int given, *chosen, saved;
    } dimensions[] = {
        {"layers", given.layers, &shape->layers, saved ? saved->layers : 0},
        {"width", given.width, &shape->width, saved ? saved->width : 0},
        {"heads", given.heads, &shape->heads, saved ? saved->heads : 0},
        {"vocab", given.vocabulary, &shape->vocabulary, saved ? saved->vocabulary : 0}};
    for (int i = 0; i < COUNT_OF(dimensions); i++) {
        *dimensions[i].chosen = dimensions[i].given ? dimensions[i].given : *dimensions[i].chosen;
        if (saved && *dimensions[i].chosen != dimensions[i].saved)
            return FAIL(STATUS_USAGE,
                        "the saved model does not match the options: it has --%s %d, not %d; leave "
                        "--%s out",
                        dimensions[i].name, dimensions[i].saved, *dimensions[i].chosen,
                        dimensions[i].given ? dimensions[i].name : "model");
    }
    if (given.context)
        shape->context = given.context;
    else if (saved)
        shape->context = saved->context;
    shape->positions = saved ? saved->positions : shape->context;
    return gpt_check_shape(*shape);
}

struct recipe training_recipe(struct gpt_shape shape, double steps, double batch)
{
    const double rate = GPT2_LEARNING_RATE * gpt_presets[PRESET_GPT2].width / shape.width;
    return (struct recipe){.steps = steps,
                           .batch = batch,
                           .warmup_steps = fmin(WARMUP_STEPS_MAX, floor(steps / 10)),
                           .decay_steps = steps,
                           .learning_rate = fmin(LEARNING_RATE_MAX, rate),
                           .weight_decay = 0.1,
                           .clip = 1};
}

enum dtype training_dtype(const struct layout *layout)
{
    return layout_has_bf16(layout) ? DTYPE_BF16 : DTYPE_F32;
}

void plan_add_training(const struct plan *plan, struct measurement *m)
{
    const struct options *o = plan->options;
    training_shape(&o->train, m->layout->backend, NULL, &m->train.shape);
    m->train.attention = (enum attention_path)o->train.attention;
    m->divided = o->train.batch || o->scaling == SCALING_STRONG;
    const int ranks = m->divided ? plan->spread->count : m->lanes;
    m->train.recipe = training_recipe(m->train.shape, STEPS_LIMIT,
                                      o->train.batch ? o->train.batch : TRAIN_BATCH * ranks);
}

static int default_micro_batch(const struct measurement *m)
{
    const int tokens = m->layout->backend == BACKEND_CUDA
                           ? GPU_PASS_TOKENS
                           : THREAD_PASS_TOKENS * m->layout->lanes[0].place.threads;
    return (int)fmax(1, floor((double)tokens / m->train.shape.context));
}

/* Takes `given`, or else the largest that divides a lane's share of the batch and fits. */
static bool fit_micro_batch(const struct plan *plan, struct measurement *m, int given, char *why)
{
    struct train_task *task = &m->train;
    const int share = (int)task->recipe.batch / m->lanes;
    for (int size = given ? given : default_micro_batch(m); size >= (given ? given : 1); size--) {
        if (share % size)
            continue;
        task->micro_batch = size;
        /* Rows are counted in an int. */
        text_format(why, REASON_MAX, "a pass cannot take %d sequences", size);
        if ((double)size * task->shape.context * task->shape.heads < INT32_MAX &&
            plan_fits(plan, m, given || size == 1 ? GIVEN_MEMORY_SHARE : CHOSEN_MEMORY_SHARE, why))
            return true;
    }
    return false;
}

bool plan_fit_training(const struct plan *plan, struct measurement *m)
{
    struct train_task *task = &m->train;
    const int batch = (int)task->recipe.batch, share = batch / m->lanes;
    const int given =
        plan->options->train.micro_batch ? plan->options->train.micro_batch : m->fixed_micro_batch;
    char why[REASON_MAX];
    task->bucket_bytes = plan->options->train.bucket_bytes;
    if (batch % m->lanes) {
        TEXT_SET(m->skip, "%d ranks cannot share a batch of %d sequence%s: use --batch %d",
                 m->lanes, batch, text_plural(batch), (share + 1) * m->lanes);
        return true;
    }
    if (given && share % given) {
        TEXT_SET(m->skip, "--micro-batch %d does not divide a rank's %d sequence%s", given, share,
                 text_plural(share));
        return true;
    }
    /* The micro-batch is in the result's id, so it must not depend on which attention wins. */
    task->fits_only_fused = false;
    if (fit_micro_batch(plan, m, given, why))
        return true;
    task->fits_only_fused = gpt_tries_attention(task, m->dtype);
    if (task->fits_only_fused && fit_micro_batch(plan, m, given, why))
        return true;
    /* The trial has its own needs, which can exceed those of a model with few layers. */
    struct measurement forced = *m;
    char unused[REASON_MAX];
    forced.train.attention = ATTENTION_FUSED;
    const bool fused_fits = !*gpt_why_not_fused(task->shape, m->dtype).text &&
                            fit_micro_batch(plan, &forced, given, unused);
    TEXT_SET(m->skip, "the model does not fit: %s; use %sa smaller %s", why,
             fused_fits ? "--attention fused, or " : "",
             given > 1 ? "--micro-batch" : "--model or --context");
    return false;
}

enum status plan_only_training(const struct options *options, const struct layout *layout,
                               const struct train_task *task, struct plan *plan)
{
    *plan = (struct plan){.options = options,
                          .spread = layout,
                          .packed = layout,
                          .count = 1,
                          .items = allocate(1, sizeof *plan->items)};
    struct measurement *m = plan->items;
    const char *dtype = train_dtype_names[options->train.dtype];
    *m = (struct measurement){.workload = workload_find("train", NULL),
                              .dtype = options->train.dtype ? text_index(dtype_names, dtype)
                                                            : (int)training_dtype(layout),
                              .size_class = SIZE_GIVEN,
                              .mode = (enum mode)options->train.mode,
                              .layout = layout,
                              .lanes = layout->count,
                              .streams = 1,
                              .usage = layout_usage(layout, layout->count),
                              .train = *task};

    plan_choose_transport(plan, m);
    plan_check_feasible(m, true);
    if (!m->skip[0])
        plan_fit_training(plan, m);
    return m->skip[0] ? FAIL(STATUS_USAGE, "%s", m->skip) : STATUS_OK;
}
