/* PACK floats as one value, in the compiler's portable vector types. */
#pragma once

#include "kernels/cpu/parallel.h"
#include "kernels/transformer.h"

/* Like EVERY_VECTOR_WIDTH, with fused multiply-adds where the compiler can dispatch on them. */
#if defined(__x86_64__) && __GNUC__ >= 12
#define WITH_PACKS __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define WITH_PACKS EVERY_VECTOR_WIDTH
#endif
#define INLINED static inline __attribute__((always_inline))

typedef float pack __attribute__((vector_size(PACK * sizeof(float)), aligned(4), may_alias));
typedef int32_t pack_mask __attribute__((vector_size(PACK * sizeof(float))));

#define AT(address) (*(pack *)(address))

INLINED pack pack_of(float x)
{
    return x - (pack){0};
}

INLINED pack pack_choose(pack_mask mask, pack yes, pack no)
{
    return (pack)((mask & (pack_mask)yes) | (~mask & (pack_mask)no));
}

/* The first `count` elements of x, and `filler` for the rest. */
INLINED pack pack_head(pack x, int count, float filler)
{
    return pack_choose((pack){0, 1, 2, 3, 4, 5, 6, 7} < (float)count, x, pack_of(filler));
}

INLINED pack pack_larger(pack x, pack y)
{
    return pack_choose(x > y, x, y);
}

INLINED float pack_sum(pack x)
{
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]));
}

INLINED float pack_max(pack x)
{
    float most = x[0];
    for (int i = 1; i < PACK; i++)
        most = x[i] > most ? x[i] : most;
    return most;
}

/* e^x to 2 units in the last place, for x up to 88. Under -60 it is 0, which keeps slow subnormal
 * numbers out of what follows. NaN stays NaN. */
INLINED pack pack_exp(pack x)
{
    const float rounder = 0x1.8p23F; /* adding it leaves the nearest integer in the low bits */
    const pack shifted = x * 1.44269504F + rounder, n = shifted - rounder;
    const pack r = x - n * 0.693359375F + n * 2.12194440e-4F;
    const pack tail = 1.F / 6 + r * (1.F / 24 + r * (1.F / 120 + r * (1.F / 720)));
    const pack power = (pack)((((pack_mask)shifted + 127) & 0xff) << 23);
    return pack_choose(x < -60.F, pack_of(0), (1 + r * (1 + r * (0.5F + r * tail))) * power);
}
