/* Causal attention as batched products and a softmax. The positions are cut into bands, and each
 * product takes one band and only what that can see, which leaves out 3/8 of the square. */
#include "kernels/transformer.h"
#include "lane/job/job.h"
#include "lane/workloads/train/model.h"

enum { BANDS = 4, BAND_GRANULE = 32, QUERIES = 0, KEYS, VALUES };

static struct scores scores_of(const struct model *model)
{
    const struct gpt_shape s = model->shape;
    const int depth = s.width / s.heads;
    return (struct scores){model->dtype,
                           model->sequences * s.heads,
                           s.context,
                           (int)round_up((uint64_t)s.context, PACK),
                           (int)round_up((uint64_t)(s.context + BANDS - 1) / BANDS, BAND_GRANULE),
                           1 / sqrtf((float)depth)};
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

/* Positions by depth for each head, where a head has `kinds` of them side by side. */
static struct matrix heads_in(const struct model *model, const void *data, int kinds, int kind)
{
    const uint64_t depth = model->shape.width / model->shape.heads, stride = kinds * depth;
    return from(model, (struct matrix){data, stride * scores_of(model).matrices, false, stride}, 0,
                kind * depth);
}

static struct matrix squares_in(const struct model *model, const void *data)
{
    const struct scores s = scores_of(model);
    return (struct matrix){data, s.lead, false, (uint64_t)s.length * s.lead};
}

enum form {
    INTO_SQUARE,  /* square = a b' */
    BY_SQUARE,    /* c = square b */
    BY_TRANSPOSE, /* c = square' b */
};

static enum status multiply(const struct model *model, enum form form, struct matrix a,
                            struct matrix b, struct matrix c)
{
    const struct scores s = scores_of(model);
    const uint64_t length = s.length, depth = model->shape.width / model->shape.heads;
    for (uint64_t first = 0; first < length; first += s.block) {
        const uint64_t end = first + s.block < length ? first + s.block : length;
        struct multiplication m = {model->dtype,
                                   model->dtype,
                                   {end - first, depth, end},
                                   from(model, a, first, 0),
                                   b,
                                   from(model, c, first, 0),
                                   s.matrices};
        if (form == INTO_SQUARE) {
            m.shape = (struct shape){end - first, end, depth};
            m.b = transposed(b);
        } else if (form == BY_TRANSPOSE) {
            m.shape.k = length - first;
            m.a = transposed(from(model, a, first, first));
            m.b = from(model, b, first, 0);
        }
        TRY(blas_multiply(model->blas, &m));
    }
    return STATUS_OK;
}

enum status attention_forward(const struct model *model, int layer)
{
    const void *qkv = model_store(model, STORE_QKV, layer);
    void *scores = model_store(model, STORE_PROBABILITIES, layer);
    TRY(multiply(model, INTO_SQUARE, heads_in(model, qkv, 3, QUERIES),
                 heads_in(model, qkv, 3, KEYS), squares_in(model, scores)));
    TRY(LAUNCH(kernel_softmax, model->queue, scores_of(model), scores));
    return multiply(model, BY_SQUARE, squares_in(model, scores), heads_in(model, qkv, 3, VALUES),
                    heads_in(model, model_store(model, STORE_ATTENDED, layer), 1, 0));
}

enum status attention_backward(const struct model *model, int layer)
{
    const void *qkv = model_store(model, STORE_QKV, layer), *d_qkv = model->stores[STORE_D_WIDE];
    const struct matrix p = squares_in(model, model_store(model, STORE_PROBABILITIES, layer));
    const struct matrix d_scores = squares_in(model, model->stores[STORE_D_SCORES]);
    const struct matrix d_out = heads_in(model, model->stores[STORE_D_BRANCH], 1, 0);
    TRY(multiply(model, BY_TRANSPOSE, p, d_out, heads_in(model, d_qkv, 3, VALUES)));
    TRY(multiply(model, INTO_SQUARE, d_out, heads_in(model, qkv, 3, VALUES), d_scores));
    TRY(LAUNCH(kernel_softmax_backward, model->queue, scores_of(model),
               model->stores[STORE_D_SCORES], p.data));
    TRY(multiply(model, BY_SQUARE, d_scores, heads_in(model, qkv, 3, KEYS),
                 heads_in(model, d_qkv, 3, QUERIES)));
    return multiply(model, BY_TRANSPOSE, d_scores, heads_in(model, qkv, 3, QUERIES),
                    heads_in(model, d_qkv, 3, KEYS));
}
