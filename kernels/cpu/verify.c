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

/* A stretch of a pattern whose indices differ only in their low 32 bits. A loop over it needs no
 * 64-bit arithmetic, which would halve the width of its vectors. */
struct stretch {
    struct pattern pattern;
    uint32_t first_key, second_key, low_index, length;
};

static struct stretch stretch_at(struct pattern pattern, uint64_t begin, uint64_t end)
{
    const uint64_t index = pattern.base + begin, most = UINT64_C(1) << 30;
    return (struct stretch){.pattern = pattern,
                            .first_key = noise_key(pattern.seed, index),
                            .second_key = noise_key(~pattern.seed, index),
                            .low_index = (uint32_t)index,
                            .length = (uint32_t)smaller(end - begin, most - index % most)};
}

static inline float stretch_noise(struct stretch s, uint32_t key, uint32_t i)
{
    return noise_scaled(noise_draw(key, s.low_index + i), s.pattern.bits);
}

/* Equal to pattern_at. */
static inline float stretch_element(struct stretch s, uint32_t i)
{
    return s.pattern.first * stretch_noise(s, s.first_key, i) +
           s.pattern.second * stretch_noise(s, s.second_key, i);
}

EVERY_VECTOR_WIDTH static void pattern_fill(void *context, uint64_t begin, uint64_t end)
{
    const struct pass *pass = context;
    while (begin < end) {
        const struct stretch s = stretch_at(pass->pattern, begin, end);
        float *data = (float *)pass->data + begin;
        /* An input has only one of the two noises, and skips the other. */
        if (s.pattern.second == 0)
            for (uint32_t i = 0; i < s.length; i++)
                data[i] = s.pattern.first * stretch_noise(s, s.first_key, i);
        else if (s.pattern.first == 0)
            for (uint32_t i = 0; i < s.length; i++)
                data[i] = s.pattern.second * stretch_noise(s, s.second_key, i);
        else
            for (uint32_t i = 0; i < s.length; i++)
                data[i] = stretch_element(s, i);
        begin += s.length;
    }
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
    for (uint64_t at = first; at < last;) {
        const struct stretch s = stretch_at(pattern, at, last);
        const float *part = data + at;
        uint32_t matches = 0;
        for (uint32_t i = 0; i < s.length; i++)
            matches += part[i] == stretch_element(s, i);
        right += matches;
        at += s.length;
    }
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
    const struct operand operand = pass->operand;
    const uint64_t bytes = dtype_bytes(operand.dtype);
    /* Lines repeat, so most elements are copies of those that lie this far back. */
    const bool across = operand.lines_are_columns;
    const uint64_t back = across ? operand.period : operand.period * operand.depth;
    const uint64_t row_length = across ? operand.lines : operand.depth;
    for (uint64_t at = begin, count = 0; at < end; at += count) {
        const uint64_t row = at / row_length, column = at % row_length;
        count = smaller(smaller(end - at, row_length - column), back);
        if ((across ? column : row) >= operand.period && at >= begin + back) {
            memcpy((char *)pass->data + at * bytes, (char *)pass->data + (at - back) * bytes,
                   count * bytes);
            continue;
        }
        for (uint64_t i = 0; i < count; i++)
            dtype_store(operand.dtype, pass->data, at + i,
                        across ? operand_at(operand, column + i, row)
                               : operand_at(operand, row, column + i));
    }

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

/* The usual case, in a loop that the compiler can vectorise. */
EVERY_VECTOR_WIDTH static bool floats_match(struct product product, const float *values,
                                            const double *expected, uint64_t count)
{
    uint64_t right = 0;
    for (uint64_t i = 0; i < count; i++)
        right += product_matches(product, values[i], expected[i]);
    return right == count;
}

static void product_check_rows(void *context, uint64_t begin, uint64_t end)
{
    const struct pass *pass = context;
    const struct product product = pass->product;
    struct tally own = {.right = 0, .first_wrong = UINT64_MAX};
    for (uint64_t row = begin; row < end; row++) {
        const double *period = pass->reference + (product.first_row + row) % PERIOD_A * PERIOD_B;
        for (uint64_t column = 0, count = 0; column < product.columns; column += count) {
            const uint64_t phase = (product.first_column + column) % PERIOD_B;
            const uint64_t index = pass->base + row * product.columns + column;
            count = smaller(product.columns - column, PERIOD_B - phase);
            if (product.dtype == DTYPE_F32 &&
                floats_match(product, (const float *)pass->data + index, period + phase, count)) {
                own.right += count;
                continue;
            }
            for (uint64_t i = 0; i < count; i++)
                tally_note(&own, product.base + index + i,
                           product_matches(product,
                                           dtype_load(product.dtype, pass->data, index + i),
                                           period[phase + i]));
        }
    }
    tally_add(pass->tally, own.right, own.first_wrong);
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
