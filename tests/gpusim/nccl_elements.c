#include <math.h>
#include <string.h>

#include "nccl_comm.h"

/* By ncclDataType_t. A fraction of 0 bits is an integer. */
static const struct format {
    int bytes, fraction, bias;
    bool is_signed;
} formats[] = {{1, 0, 0, true}, {1},         {4, 0, 0, true}, {4},
               {8, 0, 0, true}, {8},         {2, 10, 15},     {4, 23, 127},
               {8, 52, 1023},   {2, 7, 127}, {1, 3, 7},       {1, 2, 15}};

size_t element_bytes(ncclDataType_t type)
{
    return (unsigned)type < sizeof formats / sizeof *formats ? (size_t)formats[type].bytes : 0;
}

static uint64_t bits_at(struct format f, const void *data, size_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)data + index * (size_t)f.bytes, (size_t)f.bytes);
    return f.is_signed && f.bytes < 8 && bits >> (8 * f.bytes - 1)
               ? bits | UINT64_MAX << 8 * f.bytes
               : bits;
}

static void put_bits(struct format f, void *data, size_t index, uint64_t bits)
{
    memcpy((char *)data + index * (size_t)f.bytes, &bits, (size_t)f.bytes);
}

/* The highest exponent is taken for an ordinary one; results that overflow are never checked. */
static double decode(struct format f, uint64_t bits)
{
    const uint64_t sign = UINT64_C(1) << (8 * f.bytes - 1), one = UINT64_C(1) << f.fraction;
    const int exponent = (int)((bits & (sign - 1)) >> f.fraction);
    const double size = ldexp((double)(bits % one + (exponent ? one : 0)),
                              (exponent ? exponent : 1) - f.bias - f.fraction);
    return bits & sign ? -size : size;
}

static uint64_t encode(struct format f, double value)
{
    const uint64_t sign = UINT64_C(1) << (8 * f.bytes - 1);
    int exponent = 0;
    if (!isfinite(value))
        return sign - 1;
    frexp(value, &exponent);
    exponent = value == 0 || exponent - 1 + f.bias < 1 ? 1 : exponent - 1 + f.bias;
    const uint64_t bits = ((uint64_t)(exponent - 1) << f.fraction) +
                          (uint64_t)nearbyint(ldexp(fabs(value), f.bias + f.fraction - exponent));
    return (signbit(value) ? sign : 0) | (bits < sign ? bits : sign - 1);
}

static uint64_t combine(struct format f, ncclRedOp_t op, uint64_t a, uint64_t b)
{
    const double x = f.fraction ? decode(f, a) : 0, y = f.fraction ? decode(f, b) : 0;
    const bool less = f.fraction ? x < y : f.is_signed ? (int64_t)a < (int64_t)b : a < b;
    if (op == ncclMax || op == ncclMin)
        return less == (op == ncclMin) ? a : b;
    if (f.fraction)
        return encode(f, op == ncclProd ? x * y : x + y);
    return op == ncclProd ? a * b : a + b;
}

void elements_combine(ncclDataType_t type, ncclRedOp_t op, void *total, const void *more,
                      size_t count)
{
    const struct format f = formats[type];
    if (type == ncclFloat32 && op == ncclSum) {
        for (size_t i = 0; i < count; i++)
            ((float *)total)[i] += ((const float *)more)[i];
        return;
    }
    for (size_t i = 0; i < count; i++)
        put_bits(f, total, i, combine(f, op, bits_at(f, total, i), bits_at(f, more, i)));
}

void elements_scale(ncclDataType_t type, void *data, size_t count, const void *scalar)
{
    const struct format f = formats[type];
    for (size_t i = 0; i < count; i++)
        put_bits(f, data, i, combine(f, ncclProd, bits_at(f, data, i), bits_at(f, scalar, 0)));
}

void elements_average(ncclDataType_t type, void *data, size_t count, int ranks, bool summed)
{
    const struct format f = formats[type];
    if (f.fraction && !summed)
        elements_scale(type, data, count, &(uint64_t){encode(f, 1.0 / ranks)});
    for (size_t i = 0; !f.fraction && summed && i < count; i++) {
        const uint64_t sum = bits_at(f, data, i);
        put_bits(f, data, i,
                 f.is_signed ? (uint64_t)((int64_t)sum / ranks) : sum / (uint64_t)ranks);
    }
}
