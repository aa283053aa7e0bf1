#include "kernels/verify.h"

#include "kernels/cpu/parallel.h"

enum { GRANULE = 1024 };

struct pass {
    void *data;
    struct slots slots;
    uint64_t base; /* of the slot at hand */
    struct pattern pattern;
    struct operand operand;
    struct product product;
    const double *reference;
    struct tally *tally;
};

static void tally_add(struct tally *tally, uint64_t right, uint64_t first_wrong)
{
#pragma omp critical
    {
        tally->right += right;
        tally->first_wrong = smaller(tally->first_wrong, first_wrong);
    }
}

EVERY_VECTOR_WIDTH static void pattern_fill(void *context, uint64_t begin, uint64_t end)
{
    const struct pass *pass = context;
    const struct pattern pattern = pass->pattern;
    float *data = pass->data;
    for (uint64_t i = begin; i < end; i++)
        data[i] = pattern_at(pattern, i);
}

int kernel_pattern_fill(struct queue queue, float *data, uint64_t count, struct pattern pattern)
{
    parallel_for(queue.width, count, GRANULE, pattern_fill,
                 &(struct pass){.data = data, .pattern = pattern});
    return 0;
}

EVERY_VECTOR_WIDTH static void pattern_check(void *context, uint64_t begin, uint64_t end)
{
    const struct pass *pass = context;
    const struct pattern pattern = pass->pattern;
    const float *data = pass->data;
    uint64_t right = 0, first = pass->base + begin, last = pass->base + end;
    for (uint64_t i = first; i < last; i++)
        right += data[i] == pattern_at(pattern, i);
    bool all_right = right == end - begin;
    while (!all_right && first < last && data[first] == pattern_at(pattern, first))
        first++;
    tally_add(pass->tally, right, all_right ? UINT64_MAX : pattern.base + first);
}

int kernel_pattern_check(struct queue queue, const float *data, struct slots slots,
                         struct pattern pattern, struct tally *tally)
{
    struct pass pass = {.data = (void *)data, .pattern = pattern, .tally = tally};
    for (uint64_t slot = 0; slot < slots.count; slot++, pass.base += slots.stride)
        parallel_for(queue.width, slots.length, GRANULE, pattern_check, &pass);
    return 0;
}

static void operand_fill(void *context, uint64_t begin, uint64_t end)
{
    const struct pass *pass = context;
    for (uint64_t i = begin; i < end; i++)
        dtype_store(pass->operand.dtype, pass->data, i, operand_stored_at(pass->operand, i));

    uint64_t bytes = dtype_bytes(pass->operand.dtype);
    char *part = (char *)pass->data + begin * bytes;
    for (uint64_t slot = 1; slot < pass->slots.count; slot++)
        memcpy(part + slot * pass->slots.stride * bytes, part, (end - begin) * bytes);
}

int kernel_operand_fill(struct queue queue, void *data, struct slots slots, struct operand operand)
{
    parallel_for(queue.width, slots.length, GRANULE, operand_fill,
                 &(struct pass){.data = data, .slots = slots, .operand = operand});
    return 0;
}

static void product_check_rows(void *context, uint64_t begin, uint64_t end)
{
    const struct pass *pass = context;
    const struct product product = pass->product;
    uint64_t right = 0, first_wrong = UINT64_MAX;
    for (uint64_t row = begin; row < end; row++) {
        const double *expected = pass->reference + (product.first_row + row) % PERIOD_A * PERIOD_B;
        uint64_t index = pass->base + row * product.columns;
        for (uint64_t column = 0, phase = product.first_column % PERIOD_B; column < product.columns;
             column++, index++) {
            if (product_matches(product, dtype_load(product.dtype, pass->data, index),
                                expected[phase]))
                right++;
            else
                first_wrong = smaller(first_wrong, product.base + index);
            phase = phase + 1 == PERIOD_B ? 0 : phase + 1;
        }
    }
    tally_add(pass->tally, right, first_wrong);
}

int kernel_product_check(struct queue queue, const void *data, struct slots slots,
                         struct product product, const double *reference, struct tally *tally)
{
    struct pass pass = {
        .data = (void *)data, .product = product, .reference = reference, .tally = tally};
    for (uint64_t slot = 0; slot < slots.count; slot++, pass.base += slots.stride)
        parallel_for(queue.width, slots.length / product.columns, 16, product_check_rows, &pass);
    return 0;
}
