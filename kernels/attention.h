/* Fused causal attention in bf16, on tensor cores. It never stores the (T, T) scores: the backward
 * pass works them out again from each row's `log_sums`. transformer.h explains the letters. */
#pragma once

#include "kernels/kernel.h"

/* The statistics of a head's rows are padded to a multiple of this. */
enum { ATTENTION_GRANULE = 128 };

/* A head's three parts, in the order that they have in qkv. */
enum qkv_part { QUERIES, KEYS, VALUES, QKV_PARTS };

struct attention {
    int matrices; /* B H */
    int length;   /* T */
    int depth;    /* D */
};

ANYWHERE bool attention_has_depth(int depth)
{
    return depth == 64 || depth == 128;
}

/* Ta: T rounded up to ATTENTION_GRANULE. */
ANYWHERE uint64_t attention_lead(int length)
{
    return ((uint64_t)length + ATTENTION_GRANULE - 1) / ATTENTION_GRANULE * ATTENTION_GRANULE;
}

/* out (T, B, H, D), log_sums (B H, Ta), qkv (T, B, H, 3, D)
 * out = softmax(q k' / sqrt(D)) v. The queue must have tensor cores for bf16. */
KERNEL_API int kernel_attention(struct queue queue, struct attention shape, void *out,
                                float *log_sums, const void *qkv);
/* d_qkv and qkv (T, B, H, 3, D), d_out and out (T, B, H, D), log_sums and scratch (B H, Ta)
 * It uses no atomics, so the same inputs give the same bits. */
KERNEL_API int kernel_attention_backward(struct queue queue, struct attention shape, void *d_qkv,
                                         const void *d_out, const void *out, const float *log_sums,
                                         const void *qkv, float *scratch);
