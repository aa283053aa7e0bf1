/* Elements of any type as bit patterns, for results that must be exact. */
#pragma once

#include "kernels/dtype.h"

ANYWHERE bool dtype_is_integer(enum dtype dtype)
{
    return dtype >= DTYPE_I8;
}

/* The type holds every positive whole number below two to this power. */
ANYWHERE int dtype_precision(enum dtype dtype)
{
    switch (dtype) {
    case DTYPE_FP8_E5M2:
        return 3;
    case DTYPE_FP8:
        return 4;
    case DTYPE_I8:
        return 7;
    case DTYPE_U8:
    case DTYPE_BF16:
        return 8;
    case DTYPE_F16:
        return 11;
    default:
        return 24;
    }
}

/* For a floating-point type of one or two bytes: the exponent of its smallest normal number. */
ANYWHERE int small_float_floor(enum dtype dtype)
{
    if (dtype == DTYPE_BF16)
        return -126;
    return dtype == DTYPE_FP8 ? -6 : -14;
}

/* For the same types: the exponent of the value's last place. */
ANYWHERE int small_float_place(enum dtype dtype, float value)
{
    const int exponent = value == 0 ? small_float_floor(dtype) : ilogbf(value);
    return (exponent > small_float_floor(dtype) ? exponent : small_float_floor(dtype)) + 1 -
           dtype_precision(dtype);
}

/* To the nearest value of a floating-point type, by way of f32 as NCCL does. */
ANYWHERE double dtype_round(enum dtype dtype, double value)
{
    if (dtype_bytes(dtype) >= 4)
        return dtype == DTYPE_F64 ? value : (float)value;
    const int place = small_float_place(dtype, (float)value);
    return ldexpf(rintf(ldexpf((float)value, -place)), place);
}

/* The type must hold the value exactly. */
ANYWHERE uint64_t dtype_bits_of_real(enum dtype dtype, double value)
{
    const float single = (float)value;
    uint64_t wide;
    uint32_t bits;
    memcpy(&wide, &value, sizeof wide);
    memcpy(&bits, &single, sizeof bits);
    if (dtype_bytes(dtype) >= 4)
        return dtype == DTYPE_F64 ? wide : bits;
    const int place = small_float_place(dtype, single), fraction = dtype_precision(dtype) - 1;
    /* A normal number's leading one carries into the exponent. */
    const uint32_t magnitude =
        ((uint32_t)(place + fraction - small_float_floor(dtype)) << fraction) +
        (uint32_t)ldexpf(fabsf(single), -place);
    return bits >> 31 << (8 * dtype_bytes(dtype) - 1) | magnitude;
}

/* An unsigned type takes a negative value modulo its range. */
ANYWHERE uint64_t dtype_bits_of_integer(enum dtype dtype, int64_t value)
{
    if (dtype_is_integer(dtype))
        return (uint64_t)value & UINT64_MAX >> (64 - 8 * dtype_bytes(dtype));
    return dtype == DTYPE_F64 ? dtype_bits_of_real(dtype, (double)value)
                              : dtype_bits_of_real(dtype, (float)(int32_t)value);
}

ANYWHERE void dtype_store_bits(enum dtype dtype, void *data, uint64_t index, uint64_t bits)
{
    if (dtype_bytes(dtype) == 8)
        ((uint64_t *)data)[index] = bits;
    else if (dtype_bytes(dtype) == 4)
        ((uint32_t *)data)[index] = (uint32_t)bits;
    else if (dtype_bytes(dtype) == 2)
        ((uint16_t *)data)[index] = (uint16_t)bits;
    else
        ((uint8_t *)data)[index] = (uint8_t)bits;
}

ANYWHERE uint64_t dtype_load_bits(enum dtype dtype, const void *data, uint64_t index)
{
    if (dtype_bytes(dtype) >= 4)
        return dtype_bytes(dtype) == 8 ? ((const uint64_t *)data)[index]
                                       : ((const uint32_t *)data)[index];
    return dtype_bytes(dtype) == 2 ? ((const uint16_t *)data)[index]
                                   : ((const uint8_t *)data)[index];
}
