/* Where the tensor cores and TMA keep each element of a bf16 matrix.
 * tests/e2e/test_tensor_layouts.py holds what the instructions do with these against CuTe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { MMA_M = 16, MMA_N = 8, MMA_K = 16 };

struct position {
    int row, column;
};

/* A lane's elements are counted through its registers, the low half of each first. */

/* Of an 8 x 8 matrix of ldmatrix or stmatrix. */
static inline struct position matrix_position(int lane, int half)
{
    return (struct position){lane / 4, 2 * (lane % 4) + half};
}

/* Of A (16, 16). The warps of a wgmma each have 16 rows like this. */
static inline struct position a_position(int lane, int element)
{
    const int r = element / 2;
    return (struct position){lane / 4 + 8 * (r % 2), 2 * (lane % 4) + element % 2 + 8 * (r / 2)};
}

/* Of B (16, 8). */
static inline struct position b_position(int lane, int element)
{
    return (struct position){2 * (lane % 4) + element % 2 + 8 * (element / 2), lane / 4};
}

/* Of a warp's sums (16, N). */
static inline struct position sum_position(int lane, int sum)
{
    return (struct position){lane / 4 + 8 * (sum / 2 % 2),
                             8 * (sum / 4) + 2 * (lane % 4) + sum % 2};
}

/* The span is 32, 64 or 128 bytes, or 16 for no swizzle. */
static inline uint32_t swizzle(uint32_t address, uint32_t span)
{
    return address ^ (address >> 3 & (span - 16));
}

/* Where TMA puts that byte of that row of a box. */
static inline uint32_t box_address(uint32_t start, uint32_t row_bytes, uint32_t span, uint32_t row,
                                   uint32_t byte)
{
    return swizzle(start + row * row_bytes + byte, span);
}

/* A wgmma operand in shared memory; all in bytes. */
struct descriptor {
    uint32_t start, leading, stride, span;
};

#define DESCRIPTOR_FIELDS UINT64_C(0xc0003fff3fff3fff)

static inline struct descriptor descriptor_decode(uint64_t bits)
{
    static const uint32_t spans[] = {16, 128, 64, 32};
    return (struct descriptor){.start = (bits & 0x3fff) * 16,
                               .leading = (bits >> 16 & 0x3fff) * 16,
                               .stride = (bits >> 32 & 0x3fff) * 16,
                               .span = spans[bits >> 62]};
}

/* Of element (i, k), where i runs along M or N, in an operand that is contiguous along K. */
static inline uint32_t address_along_k(struct descriptor d, uint32_t i, uint32_t k)
{
    const uint32_t row = d.start + i / 8 * d.stride + i % 8 * d.span;
    if (d.span == 16)
        return row + k / 8 * d.leading + k % 8 * 2;
    return swizzle(row + 2 * k, d.span);
}

/* The same in one that is contiguous along i. */
static inline uint32_t address_along_n(struct descriptor d, uint32_t i, uint32_t k)
{
    const uint32_t in_atom = d.start + k % 8 * d.span + 2 * i % d.span;
    if (d.span == 16)
        return in_atom + i / 8 * d.stride + k / 8 * d.leading;
    return swizzle(in_atom + 2 * i / d.span * d.leading + k / 8 * d.stride, d.span);
}

/* That element of an array of bf16, or of registers that hold pairs of them. */
static inline float bf16_at(const void *elements, int index)
{
    uint16_t half = 0;
    float value = 0;
    memcpy(&half, (const char *)elements + 2 * index, sizeof half);
    const uint32_t bits = (uint32_t)half << 16;
    memcpy(&value, &bits, sizeof value);
    return value;
}
