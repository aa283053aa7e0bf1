#include "lane/workloads/train/model.h"

#include "kernels/optimizer.h"
#include "kernels/transformer.h"
#include "lane/job/job.h"

#define INITIAL_DEVIATION 0.02F

/* The softmax loads whole packs. Where a row of scores ends inside one, the products never write
 * the rest of it. */
static bool starts_as_zeros(const struct model *model, enum store store)
{
    if (store == STORE_PROBABILITIES || store == STORE_D_SCORES)
        return model->shape.context % PACK != 0;
    return store <= STORE_GRADIENTS;
}

enum status model_open(struct model *model, struct device *device, struct stream *stream,
                       const struct train_task *task, enum dtype dtype, float *gradients)
{
    *model = (struct model){task->shape, dtype, task->micro_batch, stream, stream_queue(stream)};
    model->stores[STORE_GRADIENTS] = gradients;
    model->borrows_gradients = gradients != NULL;
    for (int store = 0; store < STORE_COUNT; store++) {
        const struct store_size size = gpt_store_size(task, dtype, store);
        model->strides[store] = (uint64_t)size.bytes;
        if (size.bytes > 0 && !model->stores[store])
            TRY(device_allocate(device, model->strides[store] * size.copies,
                                &model->stores[store]));
        if (starts_as_zeros(model, store))
            TRY(stream_set(stream, model->stores[store], 0, model->strides[store] * size.copies));
    }
    TRY(model_adopt_weights(model));
    return blas_create(stream, model->stores[STORE_WORKSPACE], model->strides[STORE_WORKSPACE],
                       &model->blas);
}

void model_close(struct model *model)
{
    if (model->blas)
        blas_destroy(model->blas);
    for (int store = 0; store < STORE_COUNT; store++)
        if (model->stores[store] && !(store == STORE_GRADIENTS && model->borrows_gradients))
            device_free(model->stores[store]);
    *model = (struct model){0};
}

enum status model_randomise(struct model *model, uint64_t seed)
{
    for (int i = 0; i < gpt_tensor_count(model->shape); i++) {
        const struct tensor t = gpt_tensor(model->shape, i);
        const bool gain =
            t.part == PART_NORM1_GAIN || t.part == PART_NORM2_GAIN || t.part == PART_FINAL_GAIN;
        /* What feeds the residual stream starts smaller, the more layers there are. */
        const float shrink =
            t.part == PART_MIX || t.part == PART_SHRINK ? sqrtf(2.F * model->shape.layers) : 1;
        if (gain || t.rows)
            TRY(LAUNCH(kernel_normal_fill, model->queue,
                       (float *)model->stores[STORE_WEIGHTS] + t.offset, t.count,
                       scramble(scramble(seed, 1), (uint64_t)i), gain,
                       gain ? 0 : INITIAL_DEVIATION / shrink));
    }
    return model_adopt_weights(model);
}

enum status model_adopt_weights(struct model *model)
{
    if (model->dtype == DTYPE_F32)
        return STATUS_OK;
    return LAUNCH(kernel_narrow, model->queue, model->stores[STORE_WEIGHTS],
                  gpt_weight_count(model->shape), model->stores[STORE_NARROW_WEIGHTS]);
}

static const void *weight(const struct model *model, int layer, enum part part)
{
    const char *all =
        model->stores[model->dtype == DTYPE_F32 ? STORE_WEIGHTS : STORE_NARROW_WEIGHTS];
    return all + gpt_offset(model->shape, layer, part) * dtype_bytes(model->dtype);
}

static float *gradient(const struct model *model, int layer, enum part part)
{
    return (float *)model->stores[STORE_GRADIENTS] + gpt_offset(model->shape, layer, part);
}

static struct rows rows_of(const struct model *model, uint64_t width)
{
    return (struct rows){model->dtype, model->sequences * model->shape.context, (int)width,
                         model->sequences};
}

/* A product with weights, and what it reads and writes on the way forward. */
struct linear {
    int layer;
    enum part part, bias;
    uint64_t inputs, outputs;
    void *in, *out;
    const void *addend;
};

static struct linear linear_of(const struct model *model, int layer, enum part part)
{
    const uint64_t w = (uint64_t)model->shape.width;
#define AT(store, copy) model_store(model, STORE_##store, copy)
    switch (part) {
    case PART_QKV:
        return (struct linear){layer,         part, PART_QKV_BIAS, w, 3 * w, AT(NORMED, 2 * layer),
                               AT(QKV, layer)};
    case PART_MIX:
        return (struct linear){layer,
                               part,
                               PART_MIX_BIAS,
                               w,
                               w,
                               AT(ATTENDED, layer),
                               AT(RESIDUAL, 2 * layer + 1),
                               AT(RESIDUAL, 2 * layer)};
    case PART_EXPAND:
        return (struct linear){layer,
                               part,
                               PART_EXPAND_BIAS,
                               w,
                               4 * w,
                               AT(NORMED, 2 * layer + 1),
                               AT(EXPANDED, layer)};
    default:
        return (struct linear){layer,
                               part,
                               PART_SHRINK_BIAS,
                               4 * w,
                               w,
                               AT(ACTIVATED, layer),
                               AT(RESIDUAL, 2 * layer + 2),
                               AT(RESIDUAL, 2 * layer + 1)};
    }
#undef AT
}

static enum status multiply(const struct model *model, struct multiplication m)
{
    m.operands = m.result = model->dtype;
    return blas_multiply(model->blas, &m);
}

/* Adds x' y, summed over all tokens, to a gradient. */
static enum status add_gradient(const struct model *model, float *sum, const void *x, uint64_t rows,
                                const void *y, uint64_t columns)
{
    return blas_multiply(model->blas,
                         &(struct multiplication){model->dtype,
                                                  DTYPE_F32,
                                                  {rows, columns, rows_of(model, 0).count},
                                                  {x, rows, true},
                                                  {y, columns},
                                                  {sum, columns},
                                                  .addend = sum});
}

static enum status linear_forward(const struct model *model, int layer, enum part part)
{
    const struct linear l = linear_of(model, layer, part);
    return multiply(model,
                    (struct multiplication){.shape = {rows_of(model, 0).count, l.outputs, l.inputs},
                                            {l.in, l.inputs},
                                            {weight(model, layer, part), l.outputs},
                                            {l.out, l.outputs},
                                            .addend = l.addend,
                                            .bias = weight(model, layer, l.bias)});
}

static enum status linear_backward(const struct model *model, int layer, enum part part,
                                   enum store from, enum store to)
{
    const struct linear l = linear_of(model, layer, part);
    const struct rows rows = rows_of(model, l.outputs);
    void *d_out = model->stores[from];
    if (part == PART_EXPAND)
        TRY(LAUNCH(kernel_gelu_backward, model->queue, rows, d_out, l.out,
                   gradient(model, layer, l.bias)));
    else
        TRY(LAUNCH(kernel_bias_backward, model->queue, rows, d_out,
                   gradient(model, layer, l.bias)));
    TRY(add_gradient(model, gradient(model, layer, part), l.in, l.inputs, d_out, l.outputs));
    return multiply(model, (struct multiplication){.shape = {rows.count, l.inputs, l.outputs},
                                                   {d_out, l.outputs},
                                                   {weight(model, layer, part), l.outputs, true},
                                                   {model->stores[to], l.inputs}});
}

/* Norms are numbered through the model, two to a layer. Each one's bias follows its gain. */
static enum part gain_of(const struct model *model, int norm)
{
    return norm == 2 * model->shape.layers ? PART_FINAL_GAIN
           : norm % 2                      ? PART_NORM2_GAIN
                                           : PART_NORM1_GAIN;
}

static enum status norm_forward(const struct model *model, int norm)
{
    return LAUNCH(kernel_norm, model->queue, rows_of(model, model->shape.width),
                  model_store(model, STORE_NORMED, norm), model_store(model, STORE_MOMENTS, norm),
                  model_store(model, STORE_RESIDUAL, norm),
                  weight(model, norm / 2, gain_of(model, norm)),
                  weight(model, norm / 2, gain_of(model, norm) + 1));
}

static enum status norm_backward(const struct model *model, int norm)
{
    const enum part gain = gain_of(model, norm);
    return LAUNCH(kernel_norm_backward, model->queue, rows_of(model, model->shape.width),
                  model->stores[STORE_D_BRANCH], model_store(model, STORE_MOMENTS, norm),
                  model_store(model, STORE_RESIDUAL, norm), weight(model, norm / 2, gain),
                  model->stores[STORE_D_RESIDUAL], gradient(model, norm / 2, gain),
                  gradient(model, norm / 2, gain + 1));
}

static enum status layer_forward(const struct model *model, int layer)
{
    TRY(norm_forward(model, 2 * layer));
    TRY(linear_forward(model, layer, PART_QKV));
    TRY(attention_forward(model, layer));
    TRY(linear_forward(model, layer, PART_MIX));
    TRY(norm_forward(model, 2 * layer + 1));
    TRY(linear_forward(model, layer, PART_EXPAND));
    TRY(LAUNCH(kernel_gelu, model->queue, rows_of(model, 4 * model->shape.width),
               model_store(model, STORE_ACTIVATED, layer),
               model_store(model, STORE_EXPANDED, layer)));
    return linear_forward(model, layer, PART_SHRINK);
}

static enum status layer_backward(const struct model *model, int layer)
{
    TRY(linear_backward(model, layer, PART_SHRINK, STORE_D_RESIDUAL, STORE_D_WIDE));
    TRY(linear_backward(model, layer, PART_EXPAND, STORE_D_WIDE, STORE_D_BRANCH));
    TRY(norm_backward(model, 2 * layer + 1));
    TRY(linear_backward(model, layer, PART_MIX, STORE_D_RESIDUAL, STORE_D_BRANCH));
    TRY(attention_backward(model, layer));
    TRY(linear_backward(model, layer, PART_QKV, STORE_D_WIDE, STORE_D_BRANCH));
    return norm_backward(model, 2 * layer);
}

static enum status after_layer(const struct model *model, uint64_t finished)
{
    return model->after_layer ? model->after_layer(model->context, finished) : STATUS_OK;
}

enum status model_forward(struct model *model, const int32_t *tokens, float scale, float *losses)
{
    const struct gpt_shape s = model->shape;
    const uint64_t count = rows_of(model, 0).count, width = s.width,
                   classes = gpt_padded_vocabulary(s);
    int32_t *inputs = model->stores[STORE_TOKENS];
    TRY(stream_upload(model->stream, inputs, tokens, (count + model->sequences) * sizeof *tokens));
    TRY(LAUNCH(kernel_embed, model->queue, rows_of(model, width), model->stores[STORE_RESIDUAL],
               inputs, weight(model, 0, PART_TOKENS), weight(model, 0, PART_POSITIONS)));
    for (int layer = 0; layer < s.layers; layer++) {
        TRY(layer_forward(model, layer));
        TRY(after_layer(model, gpt_weight_count(s)));
    }
    TRY(norm_forward(model, 2 * s.layers));
    TRY(multiply(model,
                 (struct multiplication){.shape = {count, classes, width},
                                         {model_store(model, STORE_NORMED, 2 * s.layers), width},
                                         {weight(model, 0, PART_TOKENS), width, true},
                                         {model->stores[STORE_LOGITS], classes}}));
    TRY(LAUNCH(kernel_cross_entropy, model->queue, rows_of(model, classes), s.vocabulary,
               model->stores[STORE_LOGITS], inputs + model->sequences, scale,
               model->stores[STORE_LOSSES]));
    return stream_download(model->stream, losses, model->stores[STORE_LOSSES],
                           count * sizeof *losses);
}

enum status model_backward(struct model *model)
{
    const struct gpt_shape s = model->shape;
    const uint64_t count = rows_of(model, 0).count, width = s.width,
                   classes = gpt_padded_vocabulary(s);
    TRY(add_gradient(model, gradient(model, 0, PART_TOKENS), model->stores[STORE_LOGITS], classes,
                     model_store(model, STORE_NORMED, 2 * s.layers), width));
    TRY(multiply(model, (struct multiplication){.shape = {count, width, classes},
                                                {model->stores[STORE_LOGITS], classes},
                                                {weight(model, 0, PART_TOKENS), width},
                                                {model->stores[STORE_D_BRANCH], width}}));
    TRY(stream_set(model->stream, model->stores[STORE_D_RESIDUAL], 0,
                   model->strides[STORE_D_RESIDUAL]));
    TRY(norm_backward(model, 2 * s.layers));
    for (int layer = s.layers - 1; layer >= 0; layer--) {
        TRY(layer_backward(model, layer));
        TRY(after_layer(model, gpt_offset(s, layer, PART_QKV)));
    }
    TRY(LAUNCH(kernel_embed_backward, model->queue, rows_of(model, width),
               model->stores[STORE_D_RESIDUAL], model->stores[STORE_TOKENS],
               gradient(model, 0, PART_TOKENS), gradient(model, 0, PART_POSITIONS)));
    return after_layer(model, 0);
}
