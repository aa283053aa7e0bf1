/* The vendor's matrix product in the general form that a model needs. gemm.h is the plain form,
 * whose algorithms can be compared. */
#pragma once

#include "kernels/dtype.h"
#include "lane/backend/backend.h"

/* Row-major, counted in elements. */
struct matrix {
    const void *data;
    uint64_t lead;   /* from one stored row to the next */
    bool transposed; /* it is stored as the transpose of what is multiplied */
    uint64_t stride; /* from one matrix of a batch to the next */
};

/* c (m, n) = a (m, k) b (k, n) + addend (m, n) + bias (n). */
struct multiplication {
    enum dtype operands, result; /* f32 and f32; on a GPU also bf16 and either */
    struct shape shape;
    struct matrix a, b, c;
    uint64_t batch;     /* how many such products; 0 means 1 */
    const void *addend; /* NULL, c itself, or laid out as c */
    const void *bias;   /* NULL, or one row of the result's type; not with a batch */
};

struct blas;

enum status blas_create(struct stream *stream, void *workspace, uint64_t workspace_bytes,
                        struct blas **blas);
/* The first product of each form chooses and loads a kernel: keep that away from collectives. */
enum status blas_multiply(struct blas *blas, const struct multiplication *multiplication);

/* GELU inside a product, which saves a pass over its result. `input` is laid out as c. */
struct gelu_step {
    bool backward; /* c = product GELU'(input). Otherwise input = product, and c = GELU(input) */
    void *input;
};

/* The forward product has a bias and the backward one has none; neither has an addend or a batch.
 * False if it has queued nothing, and the caller must take the two steps apart. */
bool blas_multiply_with_gelu(struct blas *blas, const struct multiplication *multiplication,
                             struct gelu_step gelu);
void blas_destroy(struct blas *blas);
