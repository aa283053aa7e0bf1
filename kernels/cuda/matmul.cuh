/* tiled is bound by f32 arithmetic. A block of 8 warps makes a 128 x 128 tile of C, a warp 32 x 64
 * of it, and a thread four 4 x 4 patches in registers: 64 multiply-adds for four 16-byte reads of
 * shared memory. K advances 8 at a time through two shared buffers; the next slice travels from
 * global memory while this one is multiplied, so a slice costs one barrier. */
#pragma once

#include "kernels/cuda/device.cuh"

enum { MATMUL_THREADS = 256, TILE = 128, TILE_DEPTH = 8 };

KERNEL void matmul_naive(const float *a, const float *b, float *c, struct shape shape)
{
    const uint64_t index = grid_thread(), row = index / shape.n, column = index % shape.n;
    if (row >= shape.m)
        return;
    float sum = 0;
    for (uint64_t k = 0; k < shape.k; k++)
        sum += a[row * shape.k + k] * b[k * shape.n + column];
    c[index] = sum;
}

/* Four neighbours of a row, of which `left` exist; the others read as zero. */
static __device__ __forceinline__ float4 load_four(const float *from, int left, bool aligned)
{
    if (aligned && left >= 4)
        return *(const float4 *)from;
    return make_float4(left > 0 ? from[0] : 0, left > 1 ? from[1] : 0, left > 2 ? from[2] : 0,
                       left > 3 ? from[3] : 0);
}

static __device__ __forceinline__ void store_four(float *to, const float *values, int left,
                                                  bool aligned)
{
    if (aligned && left >= 4) {
        *(float4 *)to = make_float4(values[0], values[1], values[2], values[3]);
        return;
    }
#pragma unroll
    for (int j = 0; j < 4; j++)
        if (j < left)
            to[j] = values[j];
}

static __device__ __forceinline__ void spread_four(float *to, const float *from)
{
    const float4 four = *(const float4 *)from;
    to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;
}

/* A is kept transposed. Its padding spreads the transposing stores over the banks. */
struct __align__(16) slice
{
    float a[TILE_DEPTH][TILE + 4], b[TILE_DEPTH][TILE];
};

static __device__ __forceinline__ void multiply_slice(const struct slice *slice, int row,
                                                      int column, float sums[8][8])
{
#pragma unroll
    for (int k = 0; k < TILE_DEPTH; k++) {
        float x[8], y[8];
        spread_four(x, &slice->a[k][row]);
        spread_four(x + 4, &slice->a[k][row + 16]);
        spread_four(y, &slice->b[k][column]);
        spread_four(y + 4, &slice->b[k][column + 32]);
#pragma unroll
        for (int i = 0; i < 8; i++)
#pragma unroll
            for (int j = 0; j < 8; j++)
                sums[i][j] += x[i] * y[j];
    }
}

/* With `whole`, the shape is a multiple of the tile and every edge test folds away. */
static __device__ __forceinline__ void multiply_tile(const float *a, const float *b, float *c,
                                                     struct shape shape, bool whole)
{
    __shared__ struct slice slices[2];

    /* Edges fit an int, which saves registers; offsets do not. */
    const int m = (int)shape.m, n = (int)shape.n, depth = (int)shape.k;
    const unsigned tiles_across = (unsigned)(n + TILE - 1) / TILE;
    const int tile_row = (int)(blockIdx.x / tiles_across) * TILE;
    const int tile_column = (int)(blockIdx.x % tiles_across) * TILE;
    const bool a_aligned = whole || depth % 4 == 0, b_aligned = whole || n % 4 == 0;

    const int thread = (int)threadIdx.x, warp = thread / 32, lane = thread % 32;
    const int a_row = thread / 2, a_k = thread % 2 * 4, b_k = warp, b_column = lane * 4;
    const int row = warp / 2 * 32 + lane / 8 * 4, column = warp % 2 * 64 + lane % 8 * 4;
    a += (int64_t)(tile_row + a_row) * depth + a_k;
    b += (int64_t)b_k * n + tile_column + b_column;

    float sums[8][8] = {};
    int buffer = 0;
#pragma unroll 1
    for (int k = 0; k < depth; k += TILE_DEPTH, buffer ^= 1) {
        const int a_left = whole ? 4 : tile_row + a_row < m ? depth - k - a_k : 0;
        const int b_left = whole ? 4 : k + b_k < depth ? n - tile_column - b_column : 0;
        const float4 next_a = load_four(a, a_left, a_aligned),
                     next_b = load_four(b, b_left, b_aligned);
        a += TILE_DEPTH;
        b += (int64_t)TILE_DEPTH * n;
        if (k > 0)
            multiply_slice(&slices[buffer ^ 1], row, column, sums);
        slices[buffer].a[a_k + 0][a_row] = next_a.x;
        slices[buffer].a[a_k + 1][a_row] = next_a.y;
        slices[buffer].a[a_k + 2][a_row] = next_a.z;
        slices[buffer].a[a_k + 3][a_row] = next_a.w;
        *(float4 *)&slices[buffer].b[b_k][b_column] = next_b;
        __syncthreads();
    }
    multiply_slice(&slices[buffer ^ 1], row, column, sums);

#pragma unroll
    for (int i = 0; i < 8; i++) {
        const int c_row = tile_row + row + i / 4 * 16 + i % 4;
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int c_column = tile_column + column + half * 32;
            if (whole || c_row < m)
                store_four(c + (int64_t)c_row * n + c_column, &sums[i][half * 4],
                           whole ? 4 : n - c_column, b_aligned);
        }
    }
}

/* Two resident blocks leave a thread 128 registers. Compiled for Blackwell, that would spill. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 1000
#define RESIDENT_BLOCKS 1
#else
#define RESIDENT_BLOCKS 2
#endif

KERNEL void __launch_bounds__(MATMUL_THREADS, RESIDENT_BLOCKS)
    matmul_tiled(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ c,
                 struct shape shape)
{
    multiply_tile(a, b, c, shape, true);
}

KERNEL void __launch_bounds__(MATMUL_THREADS)
    matmul_tiled_ragged(const float *__restrict__ a, const float *__restrict__ b,
                        float *__restrict__ c, struct shape shape)
{
    multiply_tile(a, b, c, shape, false);
}
