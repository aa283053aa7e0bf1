/* The element types, and exact conversions that need no vendor header. */
#pragma once

#include <math.h>
#include <string.h>

#include "kernels/kernel.h"

/* Matrices have those up to DTYPE_FP8, which is e4m3. Collectives have all but tf32. */
enum dtype {
    DTYPE_F32,
    DTYPE_F64,
    DTYPE_TF32,
    DTYPE_F16,
    DTYPE_BF16,
    DTYPE_FP8,
    DTYPE_FP8_E5M2,
    DTYPE_I8,
    DTYPE_U8,
    DTYPE_I32,
    DTYPE_U32,
    DTYPE_I64,
    DTYPE_U64,
    DTYPE_COUNT
};

ANYWHERE uint64_t dtype_bytes(enum dtype dtype)
{
    if (dtype == DTYPE_F16 || dtype == DTYPE_BF16)
        return 2;
    if (dtype == DTYPE_F64 || dtype >= DTYPE_I64)
        return 8;
    return dtype >= DTYPE_FP8 && dtype <= DTYPE_U8 ? 1 : 4;
}

/* What a product of two such matrices is stored in. */
ANYWHERE enum dtype dtype_of_product(enum dtype dtype)
{
    return dtype == DTYPE_FP8 ? DTYPE_BF16 : dtype;
}

/* The value must be a normal number that the type holds exactly. */
ANYWHERE void dtype_store(enum dtype dtype, void *data, uint64_t index, double value)
{
    float single = (float)value;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    uint32_t sign = bits >> 31, magnitude = bits & 0x7fffffff;
    if (dtype == DTYPE_F64)
        ((double *)data)[index] = value;
    else if (dtype == DTYPE_BF16)
        ((uint16_t *)data)[index] = (uint16_t)(bits >> 16);
    else if (dtype == DTYPE_F16)
        ((uint16_t *)data)[index] = (uint16_t)(sign << 15 | ((magnitude >> 13) - (112 << 10)));
    else if (dtype == DTYPE_FP8)
        ((uint8_t *)data)[index] = (uint8_t)(sign << 7 | ((magnitude >> 20) - (120 << 3)));
    else
        ((float *)data)[index] = single;
}

/* For the types that products are stored in. */
ANYWHERE double dtype_load(enum dtype dtype, const void *data, uint64_t index)
{
    if (dtype == DTYPE_F64)
        return ((const double *)data)[index];
    if (dtype != DTYPE_F16 && dtype != DTYPE_BF16)
        return ((const float *)data)[index];
    uint32_t half = ((const uint16_t *)data)[index];
    uint32_t bits = dtype == DTYPE_BF16 ? half << 16 : (half >> 15) << 31 | (half & 0x7fff) << 13;
    float single;
    memcpy(&single, &bits, sizeof single);
    if (dtype == DTYPE_BF16)
        return single;
    return (half & 0x7c00) == 0x7c00 ? (double)NAN : (double)single * 0x1p112;
}
