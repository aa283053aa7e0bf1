/* GPT-2's forward and backward pass on one device. Everything here only queues work.
 *
 * kernels/transformer.h explains the letters of the shapes. Activations are (T, B, C), not the
 * usual (B, T, C): every head of every sequence is then at an equal stride, and attention needs no
 * transposing. */
#pragma once

#include "lane/backend/blas.h"
#include "shared/gpt2/memory.h"

struct model {
    struct gpt_shape shape;
    enum dtype dtype;
    int sequences; /* B */
    bool fused_attention;
    struct stream *stream;
    struct queue queue;
    struct blas *blas;
    void *stores[STORE_COUNT];
    uint64_t strides[STORE_COUNT]; /* bytes from one copy to the next */
    bool borrows_gradients;

    /* Optional, and called after each layer of each pass. The gradients from index `finished` on
     * have all of this pass in them. */
    enum status (*after_layer)(void *context, uint64_t finished);
    void *context;
};

/* Weights, gradients and the optimiser's state start as zeros. `gradients` may be NULL, or device
 * memory to keep them in. After a failure it must still be closed. */
enum status model_open(struct model *model, struct device *device, struct stream *stream,
                       const struct train_task *task, enum dtype dtype, float *gradients);
void model_close(struct model *model);

/* GPT-2's initial weights, the same on every device. */
enum status model_randomise(struct model *model, uint64_t seed);
/* After the f32 weights have been written from outside. */
enum status model_adopt_weights(struct model *model);

/* tokens (T + 1, B) and losses (T, B), both on the host
 * The backward pass then adds `scale` times the gradient of the losses' sum. */
enum status model_forward(struct model *model, const int32_t *tokens, float scale, float *losses);
enum status model_backward(struct model *model);
/* tokens as above, and logits (V) of that one of the N rows, both on the host. This one waits. */
enum status model_logits(struct model *model, const int32_t *tokens, int row, float *logits);

static inline void *model_store(const struct model *model, enum store store, int copy)
{
    return (char *)model->stores[store] + (uint64_t)copy * model->strides[store];
}

/* From STORE_QKV (N, 3C) to STORE_ATTENDED (N, C), and from STORE_D_BRANCH (N, C) back to
 * STORE_D_WIDE (N, 3C). */
enum status attention_forward(const struct model *model, int layer);
enum status attention_backward(const struct model *model, int layer);
