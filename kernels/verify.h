/* Seeded inputs, and checks of outputs against them. A check works each expected element out from
 * the seed, so it trusts neither the measured kernel nor the stored inputs. */
#pragma once

#include "kernels/bits.h"

/* Checks count the elements that are right, so one that never ran cannot pass. */
struct tally {
    unsigned long long right;
    unsigned long long first_wrong; /* the lowest wrong index; starts at ULLONG_MAX */
};

ANYWHERE void tally_note(struct tally *tally, uint64_t index, bool right)
{
    tally->right += right;
    if (!right && index < tally->first_wrong)
        tally->first_wrong = index;
}

ANYWHERE uint32_t noise_mix(uint32_t x)
{
    x = (x ^ (x >> 16)) * 0x85ebca6bU;
    x = (x ^ (x >> 13)) * 0xc2b2ae35U;
    return x ^ (x >> 16);
}

/* The same for 2^32 indices in a row, so a loop need work it out only once. */
ANYWHERE uint32_t noise_key(uint32_t seed, uint64_t index)
{
    return noise_mix(seed) + (uint32_t)(index >> 32) * 0x7f4a7c15U;
}

ANYWHERE uint32_t noise_draw(uint32_t key, uint32_t low_index)
{
    return noise_mix(low_index * 0x9e3779b1U + key);
}

ANYWHERE uint32_t noise_bits(uint32_t seed, uint64_t index)
{
    return noise_draw(noise_key(seed, index), (uint32_t)index);
}

/* From the top `bits` of the draw, up to 23: an odd multiple of 2^-bits between -1 and 1. */
ANYWHERE float noise_scaled(uint32_t draw, int bits)
{
    const int32_t top = (int32_t)(draw >> (32 - bits));
    return (float)(2 * top + 1 - (1 << bits)) * (1.0F / (float)(1 << bits));
}

ANYWHERE float noise(uint32_t seed, uint64_t index, int bits)
{
    return noise_scaled(noise_bits(seed, index), bits);
}

/* A weighted sum of two noise vectors. Patterns with one seed add by adding their weights, and
 * exactly so while (first + second) * 2^bits is at most 2^24. */
struct pattern {
    uint32_t seed;
    int bits;
    float first, second;
    uint64_t base; /* the index that a tile of a longer vector starts at */
};

ANYWHERE float pattern_at(struct pattern pattern, uint64_t index)
{
    index += pattern.base;
    return pattern.first * noise(pattern.seed, index, pattern.bits) +
           pattern.second * noise(~pattern.seed, index, pattern.bits);
}

/* data (count) */
KERNEL_API int kernel_pattern_fill(struct queue queue, float *data, uint64_t count,
                                   struct pattern pattern);
/* data (slots.count, slots.length); every slot should hold the pattern. */
KERNEL_API int kernel_pattern_check(struct queue queue, const float *data, struct slots slots,
                                    struct pattern pattern, struct tally *tally);

/* A's rows and B's columns repeat with these periods, so every element of C is one of a small
 * table of dot products. They are primes: no tile size lines up with them. */
enum { PERIOD_A = 251, PERIOD_B = 257 };

/* A matrix made of `lines` lines (rows of A, columns of B) of `depth` elements. */
struct operand {
    uint32_t seed, period;
    enum dtype dtype;
    bool lines_are_columns; /* how it is stored */
    uint64_t lines, depth;
    uint64_t first_line; /* of a panel of a larger matrix */
};

/* Uniform between -1 and 1, never zero or subnormal, and exact in its type. The sign and every bit
 * of the mantissa vary, whatever the exponent: constant bits draw less power and flatter a GPU. */
ANYWHERE double operand_at(struct operand operand, uint64_t line, uint64_t k)
{
    const uint32_t f32_mantissa = (1U << 23) - 1;
    const uint64_t index = (operand.first_line + line) % operand.period * operand.depth + k;
    const uint32_t draw = noise_bits(operand.seed, index);

    /* The draw's top 9 bits give the sign and the exponent, and the rest give the mantissa. The
     * smallest normal number of fp8 is 2^-6. */
    float value = noise_scaled(draw, operand.dtype == DTYPE_FP8 ? 6 : 9);
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits & ~f32_mantissa) | (draw & f32_mantissa);

    const int precision = dtype_precision(operand.dtype == DTYPE_TF32 ? DTYPE_F16 : operand.dtype);
    const uint32_t last_place = 1U << (24 - precision);
    bits = (bits + last_place / 2) & ~(last_place - 1); /* to the nearest value of the type */
    memcpy(&value, &bits, sizeof value);
    if (operand.dtype != DTYPE_F64)
        return value;

    double wide = value; /* whose mantissa has 29 bits more */
    uint64_t wide_bits;
    memcpy(&wide_bits, &wide, sizeof wide_bits);
    wide_bits |= noise_bits(~operand.seed, index) >> 3;
    memcpy(&wide, &wide_bits, sizeof wide);
    return wide;
}

ANYWHERE double operand_stored_at(struct operand operand, uint64_t offset)
{
    return operand.lines_are_columns
               ? operand_at(operand, offset % operand.lines, offset / operand.lines)
               : operand_at(operand, offset / operand.depth, offset % operand.depth);
}

struct product {
    enum dtype dtype; /* of the stored product */
    uint64_t columns;
    double absolute_error, relative_error;
    uint64_t first_row, first_column, base; /* of a tile; base is added to a wrong index */
};

/* Written so that NaN fails. */
ANYWHERE bool product_matches(struct product product, double value, double expected)
{
    return fabs(value - expected) <=
           product.absolute_error + product.relative_error * fabs(expected);
}

/* Each slot of data: (lines, depth), or (depth, lines) if lines are columns. All get the same. */
KERNEL_API int kernel_operand_fill(struct queue queue, void *data, struct slots slots,
                                   struct operand operand);
/* Each slot of data: (slots.length / columns, columns)
 * reference (PERIOD_A, PERIOD_B): the table of dot products, in device memory */
KERNEL_API int kernel_product_check(struct queue queue, const void *data, struct slots slots,
                                    struct product product, const double *reference,
                                    struct tally *tally);
