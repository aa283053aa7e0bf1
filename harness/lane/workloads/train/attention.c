/* Causal attention: fused, which is kernels/attention.h, or as batched products and a softmax. For
 * the latter, the positions are cut into bands, and each product takes one band and only the
 * positions that the mask pairs it with. With four bands, that leaves out 3/8 of the T x T square.
 *
 * Every matrix here is a batch of B H, one for each head of each sequence. kernels/transformer.h
 * explains the letters, and x' is the transpose of x. */
#include "kernels/attention.h"
#include "kernels/transformer.h"
#include "lane/job/job.h"
#include "lane/workloads/train/model.h"

enum { BANDS = 4, BAND_GRANULE = 32 };

static uint64_t head_width(const struct model *model)
{
    return model->shape.width / model->shape.heads;
}

static struct scores scores_of(const struct model *model)
{
    const uint64_t context = model->shape.context;
    return (struct scores){.dtype = model->dtype,
                           .matrices = model->sequences * model->shape.heads,
                           .length = (int)context,
                           .lead = (int)round_up(context, PACK),
                           .block = (int)round_up((context + BANDS - 1) / BANDS, BAND_GRANULE),
                           .scale = 1 / sqrtf((float)head_width(model))};
}

/* The batch of matrices, from that row and column on. */
static struct matrix from(const struct model *model, struct matrix x, uint64_t row, uint64_t column)
{
    x.data = (const char *)x.data + (row * x.lead + column) * dtype_bytes(model->dtype);
    return x;
}

static struct matrix transposed(struct matrix x)
{
    x.transposed = true;
    return x;
}

/* data (T, B, H, D), as a batch of (T, D) */
static struct matrix heads_in(const struct model *model, const void *data)
{
    const uint64_t stride = head_width(model);
    return (struct matrix){
        .data = data, .lead = stride * scores_of(model).matrices, .stride = stride};
}

/* One part of qkv (T, B, H, 3, D), as a batch of (T, D) */
static struct matrix heads_in_qkv(const struct model *model, const void *qkv, enum qkv_part part)
{
    const uint64_t stride = QKV_PARTS * head_width(model);
    const struct matrix all = {
        .data = qkv, .lead = stride * scores_of(model).matrices, .stride = stride};
    return from(model, all, 0, part * head_width(model));
}

/* data (B H, T, Tp), as a batch of (T, T) */
static struct matrix squares_in(const struct model *model, const void *data)
{
    const struct scores s = scores_of(model);
    return (struct matrix){.data = data, .lead = s.lead, .stride = (uint64_t)s.length * s.lead};
}

/* Of each (T, T) square, only the lower triangle matters. */
enum form {
    INTO_SQUARE,  /* c (T, T) = a (T, D) b' (D, T) */
    BY_SQUARE,    /* c (T, D) = a (T, T) b (T, D) */
    BY_TRANSPOSE, /* c (T, D) = a' (T, T) b (T, D) */
};

/* Makes c a band at a time: the rows from `first` up to `end`. */
static enum status multiply(const struct model *model, enum form form, struct matrix a,
                            struct matrix b, struct matrix c)
{
    const struct scores s = scores_of(model);
    const uint64_t length = s.length, depth = head_width(model);
    for (uint64_t first = 0; first < length; first += s.block) {
        const uint64_t end = smaller(first + s.block, length), rows = end - first;
        struct multiplication m = {.operands = model->dtype,
                                   .result = model->dtype,
                                   .c = from(model, c, first, 0),
                                   .batch = s.matrices};
        switch (form) {
        case INTO_SQUARE: /* the band needs no column from `end` on */
            m.shape = (struct shape){.m = rows, .n = end, .k = depth};
            m.a = from(model, a, first, 0);
            m.b = transposed(b);
            break;
        case BY_SQUARE: /* in the band, a's columns from `end` on are masked */
            m.shape = (struct shape){.m = rows, .n = depth, .k = end};
            m.a = from(model, a, first, 0);
            m.b = b;
            break;
        case BY_TRANSPOSE: /* in the band's columns, a's rows before `first` are masked */
            m.shape = (struct shape){.m = rows, .n = depth, .k = length - first};
            m.a = transposed(from(model, a, first, first));
            m.b = from(model, b, first, 0);
            break;
        }
        TRY(blas_multiply(model->blas, &m));
    }
    return STATUS_OK;
}

/* q, k, v and out (T, D), p (T, T)
 * p = softmax(q k' / sqrt(D)), out = p v */
static enum status unfused_forward(const struct model *model, int layer)
{
    const void *qkv = model_store(model, STORE_QKV, layer);
    void *probabilities = model_store(model, STORE_PROBABILITIES, layer);
    const struct matrix q = heads_in_qkv(model, qkv, QUERIES);
    const struct matrix k = heads_in_qkv(model, qkv, KEYS);
    const struct matrix v = heads_in_qkv(model, qkv, VALUES);
    const struct matrix p = squares_in(model, probabilities);
    const struct matrix out = heads_in(model, model_store(model, STORE_ATTENDED, layer));

    TRY(multiply(model, INTO_SQUARE, q, k, p));
    TRY(LAUNCH(kernel_softmax, model->queue, scores_of(model), probabilities));
    return multiply(model, BY_SQUARE, p, v, out);
}

/* q, k, v, their gradients and d_out (T, D), p and d_scores (T, T) */
static enum status unfused_backward(const struct model *model, int layer)
{
    const void *qkv = model_store(model, STORE_QKV, layer), *d_qkv = model->stores[STORE_D_WIDE];
    const struct matrix q = heads_in_qkv(model, qkv, QUERIES);
    const struct matrix k = heads_in_qkv(model, qkv, KEYS);
    const struct matrix v = heads_in_qkv(model, qkv, VALUES);
    const struct matrix p = squares_in(model, model_store(model, STORE_PROBABILITIES, layer));
    const struct matrix d_q = heads_in_qkv(model, d_qkv, QUERIES);
    const struct matrix d_k = heads_in_qkv(model, d_qkv, KEYS);
    const struct matrix d_v = heads_in_qkv(model, d_qkv, VALUES);
    const struct matrix d_scores = squares_in(model, model->stores[STORE_D_SCORES]);
    const struct matrix d_out = heads_in(model, model->stores[STORE_D_BRANCH]);

    TRY(multiply(model, BY_TRANSPOSE, p, d_out, d_v));     /* d_v = p' d_out */
    TRY(multiply(model, INTO_SQUARE, d_out, v, d_scores)); /* d_p = d_out v' */
    TRY(LAUNCH(kernel_softmax_backward, model->queue, scores_of(model),
               model->stores[STORE_D_SCORES], p.data));     /* d_p becomes d_scores */
    TRY(multiply(model, BY_SQUARE, d_scores, k, d_q));      /* d_q = d_scores k */
    return multiply(model, BY_TRANSPOSE, d_scores, q, d_k); /* d_k = d_scores' q */
}

static struct attention fused_shape(const struct model *model)
{
    return (struct attention){.matrices = model->sequences * model->shape.heads,
                              .length = model->shape.context,
                              .depth = (int)head_width(model)};
}

enum status attention_forward(const struct model *model, int layer)
{
    if (!model->fused_attention)
        return unfused_forward(model, layer);
    return LAUNCH(kernel_attention, model->queue, fused_shape(model),
                  model_store(model, STORE_ATTENDED, layer),
                  model_store(model, STORE_LOG_SUMS, layer), model_store(model, STORE_QKV, layer));
}

enum status attention_backward(const struct model *model, int layer)
{
    if (!model->fused_attention)
        return unfused_backward(model, layer);
    return LAUNCH(kernel_attention_backward, model->queue, fused_shape(model),
                  model->stores[STORE_D_WIDE], model->stores[STORE_D_BRANCH],
                  model_store(model, STORE_ATTENDED, layer),
                  model_store(model, STORE_LOG_SUMS, layer), model_store(model, STORE_QKV, layer),
                  model->stores[STORE_ROW_MEANS]);
}
