#include "shared/gpt2/memory.h"

#include "kernels/attention.h"
#include "kernels/optimizer.h"
#include "kernels/transformer.h"
#include "shared/base/units.h"

enum { ALIGNMENT = 256, WORKSPACE_BYTES_MAX = 32 << 20 };

static double store_bytes(const struct train_task *task, enum dtype dtype, enum store store)
{
    const struct gpt_shape s = task->shape;
    const double weights = (double)gpt_weight_count(s), element_bytes = (double)dtype_bytes(dtype);
    const double rows = (double)task->micro_batch * s.context,
                 activation_bytes = rows * s.width * element_bytes;
    switch (store) {
    case STORE_WEIGHTS:
    case STORE_MEANS:
    case STORE_VARIANCES:
    case STORE_GRADIENTS:
        return weights * sizeof(float);
    case STORE_NARROW_WEIGHTS:
        return dtype == DTYPE_F32 ? 0 : weights * element_bytes;
    case STORE_MOMENTS:
        return 2 * rows * sizeof(float);
    case STORE_QKV:
        return 3 * activation_bytes;
    case STORE_EXPANDED:
    case STORE_ACTIVATED:
    case STORE_D_WIDE:
        return 4 * activation_bytes;
    case STORE_PROBABILITIES:
    case STORE_D_SCORES:
        if (task->attention == ATTENTION_FUSED)
            return 0;
        return rows * s.heads * (double)round_up((uint64_t)s.context, PACK) * element_bytes;
    case STORE_LOG_SUMS:
    case STORE_ROW_MEANS:
        if (task->attention == ATTENTION_UNFUSED)
            return 0;
        return (double)task->micro_batch * s.heads * (double)attention_lead(s.context) *
               sizeof(float);
    case STORE_LOGITS:
        return rows * gpt_padded_vocabulary(s) * element_bytes;
    case STORE_TOKENS:
        return (rows + task->micro_batch) * sizeof(int32_t);
    case STORE_LOSSES:
        return rows * sizeof(float);
    case STORE_PARTIALS:
        return PARTIAL_SUMS * sizeof(uint64_t);
    case STORE_WORKSPACE:
        return fmin(WORKSPACE_BYTES_MAX, weights * sizeof(float));
    default:
        return activation_bytes;
    }
}

static int store_copies(enum store store, int layers)
{
    if (store < STORE_RESIDUAL || store >= STORE_LOGITS)
        return 1;
    return store < STORE_QKV ? 2 * layers + 1 : layers;
}

struct store_size gpt_store_size(const struct train_task *task, enum dtype dtype, enum store store)
{
    const double bytes = ceil(store_bytes(task, dtype, store) / ALIGNMENT) * ALIGNMENT;
    return (struct store_size){.bytes = bytes, .copies = store_copies(store, task->shape.layers)};
}

static double model_bytes(const struct train_task *task, enum dtype dtype)
{
    double total = 0;
    for (int store = 0; store < STORE_COUNT; store++) {
        const struct store_size size = gpt_store_size(task, dtype, store);
        total += size.bytes * size.copies;
    }
    return total;
}

double gpt_device_bytes(const struct train_task *task, enum dtype dtype, int lanes)
{
    const struct train_task trial = gpt_attention_trial(task);
    struct train_task largest = *task;
    if (task->attention == ATTENTION_AUTO)
        largest.attention = task->fits_only_fused ? ATTENTION_FUSED : ATTENTION_UNFUSED;
    return (double)lanes * CHECK_ROW_FLOATS * sizeof(float) +
           fmax(model_bytes(&largest, dtype),
                gpt_tries_attention(task, dtype) ? model_bytes(&trial, dtype) : 0);
}

double gpt_host_bytes(const struct train_task *task, enum dtype dtype, int lanes, bool staged)
{
    const struct gpt_shape s = task->shape;
    const struct train_task trial = gpt_attention_trial(task);
    const double tokens = task->recipe.batch / lanes * (s.context + 1);
    const double largest_tensor = s.width * fmax(fmax(s.vocabulary, s.positions), 4.0 * s.width);
    /* Each of the two paths gives (N, C) and (N, 3C) to compare. */
    const double compared =
        gpt_tries_attention(task, dtype) ? 2 * store_bytes(&trial, dtype, STORE_D_WIDE) : 0;
    return fmax(compared, sizeof(float) * (2 * tokens + largest_tensor +
                                           (staged ? (double)gpt_weight_count(s) : 0)));
}
