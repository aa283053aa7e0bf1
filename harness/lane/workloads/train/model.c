/* kernels/transformer.h explains the letters of the shapes, and x' is the transpose of x. */
#include "lane/workloads/train/model.h"

#include "kernels/optimizer.h"
#include "kernels/transformer.h"
#include "lane/job/job.h"

#define INITIAL_DEVIATION 0.02F

/* The weights, the optimiser's state and the gradients do. So do scores whose rows end inside a
 * pack: the softmax loads the whole pack, and the products never write the rest of it. */
static bool starts_as_zeros(const struct model *model, enum store store)
{
    if (store == STORE_PROBABILITIES || store == STORE_D_SCORES)
        return model->shape.context % PACK != 0;
    return store <= STORE_GRADIENTS;
}

enum status model_open(struct model *model, struct device *device, struct stream *stream,
                       const struct train_task *task, enum dtype dtype, float *gradients)
{
    *model = (struct model){.shape = task->shape,
                            .dtype = dtype,
                            .sequences = task->micro_batch,
                            .fused_attention = task->attention == ATTENTION_FUSED,
                            .stream = stream,
                            .queue = stream_queue(stream)};
    model->stores[STORE_GRADIENTS] = gradients;
    model->borrows_gradients = gradients != NULL;
    for (int store = 0; store < STORE_COUNT; store++) {
        const struct store_size size = gpt_store_size(task, dtype, store);
        model->strides[store] = (uint64_t)size.bytes;
        if (size.bytes > 0 && !model->stores[store])
            TRY(device_allocate(device, model->strides[store] * size.copies,
                                &model->stores[store]));
        if (size.bytes > 0 && starts_as_zeros(model, store))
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
        const bool feeds_residual = t.part == PART_MIX || t.part == PART_SHRINK;
        const float shrink = feeds_residual ? sqrtf(2.F * model->shape.layers) : 1;
        const float mean = gain ? 1 : 0, deviation = gain ? 0 : INITIAL_DEVIATION / shrink;
        if (gain || t.rows) /* biases stay zero */
            TRY(LAUNCH(kernel_normal_fill, model->queue,
                       (float *)model->stores[STORE_WEIGHTS] + t.offset, t.count,
                       scramble(scramble(seed, 1), (uint64_t)i), mean, deviation));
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

/* N */
static uint64_t token_count(const struct model *model)
{
    return (uint64_t)model->sequences * model->shape.context;
}

/* (N, width) */
static struct rows rows_of(const struct model *model, uint64_t width)
{
    return (struct rows){.dtype = model->dtype,
                         .count = (int)token_count(model),
                         .width = (int)width,
                         .sequences = model->sequences};
}

/* out (N, outputs) = in (N, inputs) weight (inputs, outputs) + bias (outputs) + addend (N, outputs)
 */
struct linear {
    enum part bias;
    uint64_t inputs, outputs;
    void *in, *out;
    const void *addend; /* the residual stream, or NULL */
};

static struct linear linear_of(const struct model *model, int layer, enum part part)
{
    const uint64_t width = (uint64_t)model->shape.width;
    switch (part) {
    case PART_QKV:
        return (struct linear){.bias = PART_QKV_BIAS,
                               .inputs = width,
                               .outputs = 3 * width,
                               .in = model_store(model, STORE_NORMED, 2 * layer),
                               .out = model_store(model, STORE_QKV, layer)};
    case PART_MIX:
        return (struct linear){.bias = PART_MIX_BIAS,
                               .inputs = width,
                               .outputs = width,
                               .in = model_store(model, STORE_ATTENDED, layer),
                               .out = model_store(model, STORE_RESIDUAL, 2 * layer + 1),
                               .addend = model_store(model, STORE_RESIDUAL, 2 * layer)};
    case PART_EXPAND:
        return (struct linear){.bias = PART_EXPAND_BIAS,
                               .inputs = width,
                               .outputs = 4 * width,
                               .in = model_store(model, STORE_NORMED, 2 * layer + 1),
                               .out = model_store(model, STORE_EXPANDED, layer)};
    default: /* PART_SHRINK */
        return (struct linear){.bias = PART_SHRINK_BIAS,
                               .inputs = 4 * width,
                               .outputs = width,
                               .in = model_store(model, STORE_ACTIVATED, layer),
                               .out = model_store(model, STORE_RESIDUAL, 2 * layer + 2),
                               .addend = model_store(model, STORE_RESIDUAL, 2 * layer + 1)};
    }
}

/* In the model's type. */
static enum status multiply(const struct model *model, struct multiplication m)
{
    m.operands = m.result = model->dtype;
    return blas_multiply(model->blas, &m);
}

/* x (N, rows), y (N, columns), sum (rows, columns) in f32
 * sum += x' y */
static enum status add_gradient(const struct model *model, float *sum, const void *x, uint64_t rows,
                                const void *y, uint64_t columns)
{
    const struct multiplication product = {
        .operands = model->dtype,
        .result = DTYPE_F32,
        .shape = {.m = rows, .n = columns, .k = token_count(model)},
        .a = {.data = x, .lead = rows, .transposed = true},
        .b = {.data = y, .lead = columns},
        .c = {.data = sum, .lead = columns},
        .addend = sum,
    };
    return blas_multiply(model->blas, &product);
}

/* in (N, inputs), weight (inputs, outputs), out (N, outputs) */
static struct multiplication forward_product(const struct model *model, int layer, enum part part)
{
    const struct linear l = linear_of(model, layer, part);
    return (struct multiplication){
        .operands = model->dtype,
        .result = model->dtype,
        .shape = {.m = token_count(model), .n = l.outputs, .k = l.inputs},
        .a = {.data = l.in, .lead = l.inputs},
        .b = {.data = weight(model, layer, part), .lead = l.outputs},
        .c = {.data = l.out, .lead = l.outputs},
        .addend = l.addend,
        .bias = weight(model, layer, l.bias),
    };
}

static enum status linear_forward(const struct model *model, int layer, enum part part)
{
    const struct multiplication product = forward_product(model, layer, part);
    return blas_multiply(model->blas, &product);
}

/* From NORMED (N, C) to EXPANDED (N, 4C), and through GELU to ACTIVATED (N, 4C). */
static enum status expand_and_activate(const struct model *model, int layer)
{
    void *expanded = model_store(model, STORE_EXPANDED, layer);
    void *activated = model_store(model, STORE_ACTIVATED, layer);
    struct multiplication fused = forward_product(model, layer, PART_EXPAND);
    fused.c.data = activated;
    if (blas_multiply_with_gelu(model->blas, &fused, (struct gelu_step){.input = expanded}))
        return STATUS_OK;
    TRY(linear_forward(model, layer, PART_EXPAND));
    return LAUNCH(kernel_gelu, model->queue, rows_of(model, fused.shape.n), activated, expanded);
}

/* d_out (N, outputs) is in `from`, and d_in (N, inputs) goes to `to`.
 * d_in = d_out weight' */
static struct multiplication backward_product(const struct model *model, int layer, enum part part,
                                              enum store from, enum store to)
{
    const struct linear l = linear_of(model, layer, part);
    return (struct multiplication){
        .operands = model->dtype,
        .result = model->dtype,
        .shape = {.m = token_count(model), .n = l.inputs, .k = l.outputs},
        .a = {.data = model->stores[from], .lead = l.outputs},
        .b = {.data = weight(model, layer, part), .lead = l.outputs, .transposed = true},
        .c = {.data = model->stores[to], .lead = l.inputs},
    };
}

/* d_weight += in' d_out */
static enum status weight_backward(const struct model *model, int layer, enum part part,
                                   enum store from)
{
    const struct linear l = linear_of(model, layer, part);
    return add_gradient(model, gradient(model, layer, part), l.in, l.inputs, model->stores[from],
                        l.outputs);
}

/* Computes d_weight and d_in. The caller computes d_bias. */
static enum status linear_backward(const struct model *model, int layer, enum part part,
                                   enum store from, enum store to)
{
    const struct multiplication product = backward_product(model, layer, part, from, to);
    TRY(weight_backward(model, layer, part, from));
    return blas_multiply(model->blas, &product);
}

/* d_bias += the column sums of D_WIDE (N, outputs) */
static enum status wide_bias_backward(const struct model *model, int layer, enum part part)
{
    const struct linear l = linear_of(model, layer, part);
    return LAUNCH(kernel_bias_backward, model->queue, rows_of(model, l.outputs),
                  model->stores[STORE_D_WIDE], gradient(model, layer, l.bias));
}

/* From D_RESIDUAL (N, C) back through PART_SHRINK and GELU to D_WIDE (N, 4C). */
static enum status shrink_and_gelu_backward(const struct model *model, int layer)
{
    const struct multiplication product =
        backward_product(model, layer, PART_SHRINK, STORE_D_RESIDUAL, STORE_D_WIDE);
    const struct gelu_step gelu = {.backward = true,
                                   .input = model_store(model, STORE_EXPANDED, layer)};
    TRY(weight_backward(model, layer, PART_SHRINK, STORE_D_RESIDUAL));
    if (blas_multiply_with_gelu(model->blas, &product, gelu))
        return wide_bias_backward(model, layer, PART_EXPAND);
    TRY(blas_multiply(model->blas, &product));
    return LAUNCH(kernel_gelu_backward, model->queue, rows_of(model, product.shape.n),
                  model->stores[STORE_D_WIDE], gelu.input,
                  gradient(model, layer, PART_EXPAND_BIAS));
}

/* Norms are numbered through the model, two to a layer. Each one's bias is the part after its gain.
 */
static enum part gain_of(const struct model *model, int norm)
{
    if (norm == 2 * model->shape.layers)
        return PART_FINAL_GAIN;
    return norm % 2 ? PART_NORM2_GAIN : PART_NORM1_GAIN;
}

/* From RESIDUAL (N, C) to NORMED (N, C) and MOMENTS (N, 2). */
static enum status norm_forward(const struct model *model, int norm)
{
    const enum part gain = gain_of(model, norm);
    return LAUNCH(kernel_norm, model->queue, rows_of(model, model->shape.width),
                  model_store(model, STORE_NORMED, norm), model_store(model, STORE_MOMENTS, norm),
                  model_store(model, STORE_RESIDUAL, norm), weight(model, norm / 2, gain),
                  weight(model, norm / 2, gain + 1));
}

/* The gradient of the bias that was last added to this norm's input. The first norm has none. */
static float *d_bias_before(const struct model *model, int norm)
{
    if (norm == 0)
        return NULL;
    return gradient(model, (norm - 1) / 2, norm % 2 ? PART_MIX_BIAS : PART_SHRINK_BIAS);
}

/* From D_BRANCH (N, C), adding to D_RESIDUAL (N, C). */
static enum status norm_backward(const struct model *model, int norm)
{
    const enum part gain = gain_of(model, norm);
    return LAUNCH(kernel_norm_backward, model->queue, rows_of(model, model->shape.width),
                  model->stores[STORE_D_BRANCH], model_store(model, STORE_MOMENTS, norm),
                  model_store(model, STORE_RESIDUAL, norm), weight(model, norm / 2, gain),
                  model->stores[STORE_D_RESIDUAL], gradient(model, norm / 2, gain),
                  gradient(model, norm / 2, gain + 1), d_bias_before(model, norm));
}

/* From this layer's RESIDUAL (N, C) to the next layer's. */
static enum status layer_forward(const struct model *model, int layer)
{
    TRY(norm_forward(model, 2 * layer));              /* to (N, C) */
    TRY(linear_forward(model, layer, PART_QKV));      /* to (N, 3C) */
    TRY(attention_forward(model, layer));             /* to (N, C) */
    TRY(linear_forward(model, layer, PART_MIX));      /* to (N, C), plus the residual */
    TRY(norm_forward(model, 2 * layer + 1));          /* to (N, C) */
    TRY(expand_and_activate(model, layer));           /* to (N, 4C) */
    return linear_forward(model, layer, PART_SHRINK); /* to (N, C), plus the residual */
}

/* Turns D_RESIDUAL (N, C) from the gradient of the layer's output into that of its input. */
static enum status layer_backward(const struct model *model, int layer)
{
    TRY(shrink_and_gelu_backward(model, layer));                                   /* (N, 4C) */
    TRY(linear_backward(model, layer, PART_EXPAND, STORE_D_WIDE, STORE_D_BRANCH)); /* (N, C) */
    TRY(norm_backward(model, 2 * layer + 1));
    TRY(linear_backward(model, layer, PART_MIX, STORE_D_RESIDUAL, STORE_D_BRANCH)); /* (N, C) */
    TRY(attention_backward(model, layer));                                          /* (N, 3C) */
    TRY(wide_bias_backward(model, layer, PART_QKV));
    TRY(linear_backward(model, layer, PART_QKV, STORE_D_WIDE, STORE_D_BRANCH)); /* (N, C) */
    return norm_backward(model, 2 * layer);
}

/* normed (N, C), the tokens' embeddings (V, C), logits (N, V)
 * logits = normed embeddings' */
static struct multiplication logits_product(const struct model *model)
{
    const uint64_t width = model->shape.width, classes = gpt_padded_vocabulary(model->shape);
    return (struct multiplication){
        .shape = {.m = token_count(model), .n = classes, .k = width},
        .a = {.data = model_store(model, STORE_NORMED, 2 * model->shape.layers), .lead = width},
        .b = {.data = weight(model, 0, PART_TOKENS), .lead = width, .transposed = true},
        .c = {.data = model->stores[STORE_LOGITS], .lead = classes},
    };
}

/* d_logits (N, V), embeddings (V, C), d_normed (N, C), which goes to D_BRANCH
 * d_embeddings += d_logits' normed, d_normed = d_logits embeddings */
static enum status logits_backward(const struct model *model)
{
    const uint64_t width = model->shape.width, classes = gpt_padded_vocabulary(model->shape);
    const void *d_logits = model->stores[STORE_LOGITS];
    const void *normed = model_store(model, STORE_NORMED, 2 * model->shape.layers);
    TRY(add_gradient(model, gradient(model, 0, PART_TOKENS), d_logits, classes, normed, width));
    const struct multiplication product = {
        .shape = {.m = token_count(model), .n = width, .k = classes},
        .a = {.data = d_logits, .lead = classes},
        .b = {.data = weight(model, 0, PART_TOKENS), .lead = width},
        .c = {.data = model->stores[STORE_D_BRANCH], .lead = width},
    };
    return multiply(model, product);
}

static enum status after_layer(const struct model *model, uint64_t finished)
{
    return model->after_layer ? model->after_layer(model->context, finished) : STATUS_OK;
}

/* From the tokens to the last NORMED (N, C). */
static enum status layers_forward(const struct model *model, const int32_t *tokens)
{
    const struct gpt_shape s = model->shape;
    int32_t *inputs = model->stores[STORE_TOKENS];
    TRY(stream_upload(model->stream, inputs, tokens,
                      (token_count(model) + model->sequences) * sizeof *tokens));
    TRY(LAUNCH(kernel_embed, model->queue, rows_of(model, s.width), model->stores[STORE_RESIDUAL],
               inputs, weight(model, 0, PART_TOKENS), weight(model, 0, PART_POSITIONS)));
    for (int layer = 0; layer < s.layers; layer++) {
        TRY(layer_forward(model, layer));
        TRY(after_layer(model, gpt_weight_count(s)));
    }
    return norm_forward(model, 2 * s.layers);
}

/* They are made in f32, since in bf16 the best two would often be equal. The gradients, which are
 * zeros between steps, lend the room. */
enum status model_logits(struct model *model, const int32_t *tokens, int row, float *logits)
{
    const char *normed = model_store(model, STORE_NORMED, 2 * model->shape.layers);
    float *room = model->stores[STORE_GRADIENTS];
    struct multiplication product = logits_product(model);
    product.operands = model->dtype;
    product.result = DTYPE_F32;
    product.shape.m = 1;
    product.a.data = normed + row * product.a.lead * dtype_bytes(model->dtype);
    product.c.data = room;
    TRY(layers_forward(model, tokens));
    TRY(blas_multiply(model->blas, &product));
    TRY(stream_download(model->stream, logits, room, model->shape.vocabulary * sizeof *logits));
    TRY(stream_set(model->stream, room, 0, product.shape.n * sizeof *room));
    return stream_wait(model->stream);
}

/* tokens (T + 1, B): the first T rows are the inputs, and the last T the targets. losses (T, B) */
enum status model_forward(struct model *model, const int32_t *tokens, float scale, float *losses)
{
    const struct gpt_shape s = model->shape;
    const uint64_t count = token_count(model);
    const int32_t *targets = (int32_t *)model->stores[STORE_TOKENS] + model->sequences;
    TRY(layers_forward(model, tokens));
    TRY(multiply(model, logits_product(model)));
    TRY(LAUNCH(kernel_cross_entropy, model->queue, rows_of(model, gpt_padded_vocabulary(s)),
               s.vocabulary, model->stores[STORE_LOGITS], targets, scale,
               model->stores[STORE_LOSSES]));
    return stream_download(model->stream, losses, model->stores[STORE_LOSSES],
                           count * sizeof *losses);
}

/* Starts from d_logits (N, V), which the forward pass left in LOGITS. */
enum status model_backward(struct model *model)
{
    const struct gpt_shape s = model->shape;
    TRY(logits_backward(model));
    TRY(stream_set(model->stream, model->stores[STORE_D_RESIDUAL], 0,
                   model->strides[STORE_D_RESIDUAL]));
    TRY(norm_backward(model, 2 * s.layers));
    for (int layer = s.layers - 1; layer >= 0; layer--) {
        TRY(layer_backward(model, layer));
        TRY(after_layer(model, gpt_offset(s, layer, PART_QKV)));
    }
    TRY(LAUNCH(kernel_embed_backward, model->queue, rows_of(model, s.width),
               model->stores[STORE_D_RESIDUAL], model->stores[STORE_TOKENS],
               gradient(model, 0, PART_TOKENS), gradient(model, 0, PART_POSITIONS)));
    return after_layer(model, 0);
}
