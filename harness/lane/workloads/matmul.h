/* Shared by the matmul that fits the device and the one that is spilled. */
#pragma once

#include "lane/backend/gemm.h"
#include "lane/job/operations.h"
#include "lane/workloads/matmul_reference.h"

/* The task's variant, ready for one shape on one stream. With neither `vendor` nor `in_f32`, it is
 * tensor. */
struct multiplier {
    struct stream *stream;
    struct shape shape;
    struct gemm *vendor;
    int (*in_f32)(struct queue queue, const float *a, const float *b, float *c, struct shape shape);
};

struct matmul {
    struct buffer a, b;
    void *reference, *workspaces[STREAMS_MAX];
    /* For each stream: a whole tile's, then those of the right edge, the bottom and the corner. */
    struct multiplier multipliers[STREAMS_MAX][4];
    struct buffer tile_a, tile_b, tile_c;
};

/* Sets the job's work, and makes the reference and the workspaces. */
enum status matmul_begin(struct job *job);
enum status multiplier_open(struct job *job, int stream, int edge, struct shape shape);
enum status multiplier_run(const struct multiplier *multiplier, int choice, const void *a,
                           const void *b, void *c);
void matmul_release(struct job *job);

extern const struct operations matmul_spilled_operations;
