#include "lane/workloads/train/trainer.h"

#include <stdlib.h>

#include "kernels/optimizer.h"
#include "lane/job/job.h"
#include "shared/base/clock.h"

#define BETA1 0.9
#define BETA2 0.95
#define EPSILON 1e-8
#define CLIP_EPSILON 1e-6
/* The square of a norm over 1.8e19 overflows f32. The ranks' gradients can pass that in their sum
 * while each is finite, so a gradient with a norm above this one is not counted as sound. */
#define SOUND_NORM_MAX 1e12

static uint64_t pass_rows(const struct trainer *t)
{
    return (uint64_t)t->task.micro_batch * t->task.shape.context;
}

static int32_t *pass_tokens(const struct trainer *t, int pass)
{
    return t->tokens + pass * (pass_rows(t) + t->task.micro_batch);
}

static enum status after_layer(void *trainer, uint64_t finished)
{
    struct trainer *t = trainer;
    TRY(replicas_tend(&t->replicas));
    if (finished >= t->unoffered ||
        (finished > 0 && (t->unoffered - finished) * sizeof(float) < t->task.bucket_bytes))
        return STATUS_OK;
    const uint64_t count = t->unoffered - finished;
    t->unoffered = finished;
    return replicas_offer(&t->replicas, (float *)t->model.stores[STORE_GRADIENTS] + finished,
                          finished, count);
}

enum status trainer_open(struct trainer *t, struct device *device, const struct task *task,
                         struct stream *work, struct stream *side, int link)
{
    const struct train_task *train = &task->train;
    const uint64_t check_floats = (uint64_t)task->lanes * CHECK_ROW_FLOATS;
    *t = (struct trainer){.task = *train,
                          .replicas = {link, task->position, task->lanes, work, side}};
    t->passes = (int)train->recipe.batch / task->lanes / train->micro_batch;
    TRY(replicas_open(
        &t->replicas, train->shape.layers + 1,
        task->transport == TRANSPORT_MPI ? gpt_weight_count(train->shape) + check_floats : 0));
    TRY(attention_choose(device, work, task->dtype, &t->task, &t->trial));
    TRY(model_open(&t->model, device, work, &t->task, task->dtype,
                   device_is_host() ? t->replicas.shared : NULL));
    t->model.after_layer = after_layer;
    t->model.context = t;
    const uint64_t rows = t->passes * (pass_rows(t) + train->micro_batch);
    TRY(pinned_allocate(rows * sizeof *t->tokens, (void **)&t->tokens));
    TRY(pinned_allocate(rows * sizeof *t->losses, (void **)&t->losses));
    TRY(pinned_allocate(PARTIAL_SUMS * sizeof(uint64_t), &t->partials));
    TRY(pinned_allocate(check_floats * sizeof(float), (void **)&t->check_rows));
    TRY(device_allocate(device, check_floats * sizeof(float), (void **)&t->device_check_rows));
    memset(t->check_rows, 0, check_floats * sizeof(float));
    memset(t->tokens, 0, rows * sizeof *t->tokens);
    TRY(model_randomise(&t->model, (uint64_t)train->recipe.seed));
    return stream_wait(work);
}

void trainer_close(struct trainer *t)
{
    void *const pinned[] = {t->tokens, t->losses, t->partials, t->check_rows};
    for (int i = 0; i < COUNT_OF(pinned); i++)
        if (pinned[i])
            pinned_free(pinned[i]);
    if (t->device_check_rows)
        device_free(t->device_check_rows);
    tokens_close(&t->data);
    model_close(&t->model);
    replicas_close(&t->replicas);
}

enum status trainer_norm(struct trainer *t, enum store store, double *norm)
{
    const struct model *model = &t->model;
    const float *partials = t->partials;
    TRY(LAUNCH(kernel_sum_squares, model->queue, model->stores[store],
               gpt_weight_count(model->shape), model->stores[STORE_PARTIALS]));
    TRY(stream_download(model->stream, t->partials, model->stores[STORE_PARTIALS],
                        PARTIAL_SUMS * sizeof *partials));
    TRY(stream_wait(model->stream));
    double sum = 0;
    for (int i = 0; i < PARTIAL_SUMS; i++)
        sum += partials[i];
    *norm = sqrt(sum);
    return STATUS_OK;
}

/* Gradients are scaled so that their sum over the replicas is that of the global batch's mean. */
static enum status run_passes(struct trainer *t, int passes, bool offering)
{
    const float scale = (float)(1 / (t->task.recipe.batch * t->task.shape.context));
    for (int pass = 0; pass < passes; pass++) {
        TRY(model_forward(&t->model, pass_tokens(t, pass), scale, t->losses + pass * pass_rows(t)));
        t->unoffered = offering && pass == passes - 1 ? gpt_weight_count(t->task.shape) : 0;
        TRY(model_backward(&t->model));
    }
    return STATUS_OK;
}

static enum status drop_gradients(struct trainer *t)
{
    const struct model *model = &t->model;
    return stream_set(model->stream, model->stores[STORE_GRADIENTS], 0,
                      model->strides[STORE_GRADIENTS]);
}

static enum status apply(struct trainer *t, struct adamw how)
{
    void *const *stores = t->model.stores;
    return LAUNCH(kernel_adamw, t->model.queue, how, gpt_weight_count(t->task.shape),
                  stores[STORE_WEIGHTS], stores[STORE_GRADIENTS], stores[STORE_MEANS],
                  stores[STORE_VARIANCES], stores[STORE_NARROW_WEIGHTS]);
}

static enum status update(struct trainer *t, double norm)
{
    const struct recipe *recipe = &t->task.recipe;
    const double rate = recipe_learning_rate(recipe, t->step), count = t->step + 1;
    return apply(
        t, (struct adamw){.gradient_scale =
                              recipe->clip > 0 ? fmin(1, recipe->clip / (norm + CLIP_EPSILON)) : 1,
                          .beta1 = BETA1,
                          .beta2 = BETA2,
                          .epsilon = EPSILON,
                          .step_size = rate / (1 - pow(BETA1, count)),
                          .variance_scale = 1 / (1 - pow(BETA2, count)),
                          .kept = 1 - rate * recipe->weight_decay,
                          .first_decayed = gpt_offset(t->task.shape, 0, PART_POSITIONS)});
}

enum status trainer_rehearse(struct trainer *t)
{
    double unused = 0;
    TRY(run_passes(t, 1, false));
    TRY(drop_gradients(t));
    TRY(trainer_norm(t, STORE_GRADIENTS, &unused));
    TRY(LAUNCH(kernel_checksum, t->model.queue, t->model.stores[STORE_WEIGHTS], WEIGHT_GRANULE,
               t->model.stores[STORE_PARTIALS]));
    TRY(apply(t, (struct adamw){.beta1 = 1, .beta2 = 1, .epsilon = 1, .kept = 1})); /* no change */
    return stream_wait(t->model.stream);
}

enum status trainer_connect(struct trainer *t, struct comm *comm)
{
    double unused = 0;
    t->replicas.comm = comm;
    t->unoffered = gpt_weight_count(t->task.shape);
    for (int layer = t->task.shape.layers - 1; layer >= 0; layer--)
        TRY(after_layer(t, gpt_offset(t->task.shape, layer, PART_QKV)));
    TRY(after_layer(t, 0));
    TRY(replicas_finish(&t->replicas, &unused));
    return trainer_sum_check_rows(t);
}

static enum status gather_batch(struct trainer *t)
{
    const struct train_task *task = &t->task;
    const int own = t->passes * task->micro_batch;
    for (int i = 0; i < own; i++) {
        const uint64_t first =
            tokens_pick(&t->data, task->shape.context, (uint64_t)task->recipe.seed, t->step,
                        t->replicas.rank * own + i);
        TRY(tokens_read(&t->data, task->shape, first,
                        pass_tokens(t, i / task->micro_batch) + i % task->micro_batch,
                        task->micro_batch));
    }
    return STATUS_OK;
}

/* The sum has spread the damage to all replicas, so each takes the step again by itself. */
static enum status investigate(struct trainer *t, double loss)
{
    double own_norm = 0;
    TRY(drop_gradients(t));
    if (t->failed_step)
        return STATUS_OK;
    TRY(run_passes(t, t->passes, false));
    TRY(trainer_norm(t, STORE_GRADIENTS, &own_norm));
    t->failed_step = t->step + 1;
    t->at_fault = !isfinite(loss) || !isfinite(own_norm) || own_norm > SOUND_NORM_MAX;
    return drop_gradients(t);
}

enum status trainer_step(struct trainer *t, double *blocked_seconds)
{
    const double start = clock_seconds();
    const uint64_t rows = t->passes * pass_rows(t);
    double loss = 0, norm = 0;
    TRY(gather_batch(t));
    TRY(run_passes(t, t->passes, true));
    TRY(replicas_finish(&t->replicas, blocked_seconds));
    TRY(trainer_norm(t, STORE_GRADIENTS, &norm));
    if (isfinite(norm))
        TRY(update(t, norm));
    for (uint64_t i = 0; i < rows; i++)
        loss += t->losses[i];
    if (!isfinite(norm))
        TRY(investigate(t, loss));
    TRY(stream_wait(t->model.stream));
    t->step++;
    t->recent[t->recent_count++ % STEPS_KEPT] =
        (struct step_figures){.loss = (float)(loss / (double)rows),
                              .blocked_seconds = (float)*blocked_seconds,
                              .seconds = clock_seconds() - start};
    return STATUS_OK;
}
