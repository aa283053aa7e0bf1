#include "lane/workloads/train/attention_trial.h"

#include <stdlib.h>

#include "kernels/attention.h"
#include "kernels/optimizer.h"
#include "lane/job/job.h"

/* A path's time is its best: another process on the GPU could slow any one run. */
enum { TIMED_RUNS = 3 };

/* What one path made of the trial's inputs, in bf16. */
struct outcome {
    uint16_t *attended, *d_qkv;
    double seconds;
};

struct bench {
    struct model model;
    uint64_t elements; /* N C */
    struct event *start, *end;
    struct outcome fused, unfused;
};

/* Fills `parts` times (N, C) with normal numbers, by way of f32 in a store that is not needed. */
static enum status fill(const struct bench *b, enum store store, int parts)
{
    const struct model *model = &b->model;
    float *wide = model->stores[STORE_EXPANDED];
    for (int part = 0; part < parts; part++) {
        TRY(LAUNCH(kernel_normal_fill, model->queue, wide, b->elements, scramble(store, part), 0,
                   1));
        TRY(LAUNCH(kernel_narrow, model->queue, wide, b->elements,
                   (uint16_t *)model->stores[store] + part * b->elements));
    }
    return STATUS_OK;
}

static enum status run_once(const struct bench *b, double *seconds)
{
    const struct model *model = &b->model;
    TRY(event_record(b->start, model->stream));
    TRY(attention_forward(model, 0));
    TRY(attention_backward(model, 0));
    TRY(event_record(b->end, model->stream));
    TRY(stream_wait(model->stream));
    return event_seconds(b->start, b->end, seconds);
}

static enum status run_path(struct bench *b, bool fused, struct outcome *outcome)
{
    struct model *model = &b->model;
    void *attended = model->stores[STORE_ATTENDED], *d_qkv = model->stores[STORE_D_WIDE];
    const uint64_t bytes = b->elements * sizeof *outcome->attended;
    double seconds = 0;
    model->fused_attention = fused;
    TRY(stream_set(model->stream, attended, POISON, bytes));
    TRY(stream_set(model->stream, d_qkv, POISON, QKV_PARTS * bytes));
    TRY(run_once(b, &outcome->seconds)); /* this one also loads the kernels */
    for (int run = 0; run < TIMED_RUNS; run++) {
        TRY(run_once(b, &seconds));
        outcome->seconds = fmin(outcome->seconds, seconds);
    }
    outcome->attended = allocate(1 + QKV_PARTS, bytes);
    outcome->d_qkv = outcome->attended + b->elements;
    TRY(stream_download(model->stream, outcome->attended, attended, bytes));
    TRY(stream_download(model->stream, outcome->d_qkv, d_qkv, QKV_PARTS * bytes));
    return stream_wait(model->stream);
}

/* Row by row, so that a few wrong rows are not lost among the right ones. NaN counts as 1. */
static double largest_difference(const uint16_t *got, const uint16_t *expected, uint64_t count,
                                 uint64_t row_length)
{
    double largest = 0;
    for (uint64_t row = 0; row < count; row += row_length) {
        double errors = 0, squares = 0;
        for (uint64_t i = row; i < row + row_length; i++) {
            const double right = dtype_load(DTYPE_BF16, expected, i);
            const double error = dtype_load(DTYPE_BF16, got, i) - right;
            errors += error * error;
            squares += right * right;
        }
        largest = fmax(largest, errors < squares ? errors / squares : 1);
    }
    return sqrt(largest);
}

static enum status run_trial(struct bench *b, struct attention_trial *trial)
{
    const struct gpt_shape shape = b->model.shape;
    const uint64_t depth = shape.width / shape.heads;
    b->elements = (uint64_t)b->model.sequences * shape.context * shape.width;
    TRY(event_create(&b->start));
    TRY(event_create(&b->end));
    TRY(fill(b, STORE_QKV, QKV_PARTS));
    TRY(fill(b, STORE_D_BRANCH, 1));
    TRY(run_path(b, false, &b->unfused));
    TRY(run_path(b, true, &b->fused));
    *trial = (struct attention_trial){
        .fused_seconds = b->fused.seconds,
        .unfused_seconds = b->unfused.seconds,
        .difference =
            fmax(largest_difference(b->fused.attended, b->unfused.attended, b->elements, depth),
                 largest_difference(b->fused.d_qkv, b->unfused.d_qkv, QKV_PARTS * b->elements,
                                    QKV_PARTS * depth))};
    return STATUS_OK;
}

static enum status try_both(struct device *device, struct stream *stream,
                            const struct train_task *task, struct attention_trial *trial)
{
    const struct train_task one_layer = gpt_attention_trial(task);
    struct bench b = {0};
    enum status status = model_open(&b.model, device, stream, &one_layer, DTYPE_BF16, NULL);
    if (status == STATUS_OK)
        status = run_trial(&b, trial);
    if (b.start)
        event_destroy(b.start);
    if (b.end)
        event_destroy(b.end);
    model_close(&b.model);
    free(b.fused.attended);
    free(b.unfused.attended);
    return status;
}

enum status attention_choose(struct device *device, struct stream *stream, enum dtype dtype,
                             struct train_task *task, struct attention_trial *trial)
{
    *trial = (struct attention_trial){0};
    if (!gpt_tries_attention(task, dtype)) {
        if (task->attention == ATTENTION_AUTO)
            task->attention = ATTENTION_UNFUSED;
        return STATUS_OK;
    }
    TRY(try_both(device, stream, task, trial));
    const bool agreed = trial->difference <= ATTENTION_TOLERANCE;
    const bool chosen = agreed && trial->fused_seconds < trial->unfused_seconds;
    if (!chosen && task->fits_only_fused)
        return FAIL(STATUS_UNSUPPORTED, "the model fits only with fused attention, which %s",
                    agreed ? "was no faster than unfused on this GPU: use --attention fused"
                           : "disagreed with unfused on this GPU: use a smaller --context");
    task->attention = chosen ? ATTENTION_FUSED : ATTENTION_UNFUSED;
    return STATUS_OK;
}
