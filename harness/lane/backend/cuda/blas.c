/* A model repeats a few dozen forms of product, so each is described to cuBLASLt once. */
#include "lane/backend/blas.h"

#include <stdlib.h>
#include <string.h>

#include "lane/backend/cuda/cublas.h"

enum { ALIGNMENT_MAX = 256 };

enum { CANDIDATES_KEPT = 3 }; /* the library's favourite, and two in reserve */

/* A multiplication without its addresses. It has no padding, so it can be compared as bytes. */
struct form {
    struct shape shape;
    struct side {
        uint64_t dtype, lead, stride, transposed, alignment;
    } a, b, c;
    uint64_t batch, epilogue;
};

struct plan {
    struct form form;
    struct descriptors descriptors;
};

struct blas {
    struct stream *stream;
    cublasLtHandle_t handle;
    void *workspace;
    uint64_t workspace_bytes;
    struct plan *plans;
    int plan_count;
    bool fuses_gelu;
};

enum status blas_create(struct stream *stream, void *workspace, uint64_t workspace_bytes,
                        struct blas **blas)
{
    cublasLtHandle_t handle = NULL;
    TRY(BLAS(cublasLtCreate, &handle));
    *blas = allocate(1, sizeof **blas);
    /* llm.c and SGLang found cuBLASLt's GELU faster than a separate kernel on an H100, and slower
     * on an RTX 4090 and 5090. */
    **blas = (struct blas){.fuses_gelu = stream->device->capability == 90,
                           .stream = stream,
                           .handle = handle,
                           .workspace = workspace,
                           .workspace_bytes = workspace_bytes};
    return STATUS_OK;
}

/* The alignment holds for every matrix of the batch, and for `also`. */
static struct side side_of(struct matrix x, enum dtype dtype, const void *also)
{
    const uint64_t bits =
        (uintptr_t)x.data | (uintptr_t)also | x.stride * dtype_bytes(dtype) | ALIGNMENT_MAX;
    const uint64_t lowest_bit = bits & -bits;
    return (struct side){.dtype = dtype,
                         .lead = x.lead,
                         .stride = x.stride,
                         .transposed = x.transposed,
                         .alignment = lowest_bit};
}

static enum status lay_out(struct side side, uint64_t rows, uint64_t columns, uint64_t batch,
                           cublasLtMatrixLayout_t *layout)
{
    const int32_t count = (int32_t)batch;
    const int64_t stride = (int64_t)side.stride;
    TRY(BLAS(cublasLtMatrixLayoutCreate, layout,
             side.dtype == DTYPE_BF16 ? CUDA_R_16BF : CUDA_R_32F, side.transposed ? rows : columns,
             side.transposed ? columns : rows, (int64_t)side.lead));
    if (count <= 1)
        return STATUS_OK;
    TRY(BLAS(cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count,
             sizeof count));
    return BLAS(cublasLtMatrixLayoutSetAttribute, *layout,
                CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride);
}

/* The addresses that the epilogue uses, each of which may be NULL. */
static enum status set_epilogue(const struct descriptors *d, const struct multiplication *m,
                                const void *gelu_input)
{
    const int64_t lead = (int64_t)m->c.lead;
    if (m->bias)
        TRY(BLAS(cublasLtMatmulDescSetAttribute, d->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                 &m->bias, sizeof m->bias));
    if (!gelu_input)
        return STATUS_OK;
    TRY(BLAS(cublasLtMatmulDescSetAttribute, d->operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD,
             &lead, sizeof lead));
    return BLAS(cublasLtMatmulDescSetAttribute, d->operation,
                CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, &gelu_input, sizeof gelu_input);
}

static cublasLtEpilogue_t epilogue_of(const struct multiplication *m, struct gelu_step gelu)
{
    if (gelu.input)
        return gelu.backward ? CUBLASLT_EPILOGUE_DGELU : CUBLASLT_EPILOGUE_GELU_AUX_BIAS;
    return m->bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

static enum status describe(const struct blas *blas, struct plan *plan,
                            const struct multiplication *m, const void *gelu_input)
{
    const struct form *f = &plan->form;
    struct descriptors *d = &plan->descriptors;
    const uint32_t settings[][2] = {
        {CUBLASLT_MATMUL_DESC_TRANSA, f->b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N},
        {CUBLASLT_MATMUL_DESC_TRANSB, f->a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N},
        {CUBLASLT_MATMUL_DESC_EPILOGUE, (uint32_t)f->epilogue}};
    const uint32_t alignments[][2] = {
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, (uint32_t)f->b.alignment},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, (uint32_t)f->a.alignment},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, (uint32_t)f->c.alignment},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, (uint32_t)f->c.alignment}};
    TRY(BLAS(cublasLtMatmulDescCreate, &d->operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    for (int i = 0; i < COUNT_OF(settings); i++)
        TRY(BLAS(cublasLtMatmulDescSetAttribute, d->operation, settings[i][0], &settings[i][1],
                 sizeof(uint32_t)));
    TRY(set_epilogue(d, m, gelu_input));
    TRY(lay_out(f->a, f->shape.m, f->shape.k, f->batch, &d->a));
    TRY(lay_out(f->b, f->shape.k, f->shape.n, f->batch, &d->b));
    TRY(lay_out(f->c, f->shape.m, f->shape.n, f->batch, &d->c));
    TRY(descriptors_prefer(d, blas->workspace_bytes));
    for (int i = 0; i < COUNT_OF(alignments); i++)
        TRY(BLAS(cublasLtMatmulPreferenceSetAttribute, d->preference, alignments[i][0],
                 &alignments[i][1], sizeof(uint32_t)));
    return descriptors_choose(d, blas->handle, CANDIDATES_KEPT);
}

static enum status find_plan(struct blas *blas, const struct multiplication *m,
                             struct gelu_step gelu, struct plan **found)
{
    struct plan fresh = {.form = {.shape = m->shape,
                                  .a = side_of(m->a, m->operands, NULL),
                                  .b = side_of(m->b, m->operands, NULL),
                                  .c = side_of(m->c, m->result, m->addend),
                                  .batch = m->batch,
                                  .epilogue = epilogue_of(m, gelu)}};
    for (int i = 0; i < blas->plan_count; i++) {
        *found = &blas->plans[i];
        if (memcmp(&(*found)->form, &fresh.form, sizeof fresh.form) == 0)
            return STATUS_OK;
    }
    const enum status status = describe(blas, &fresh, m, gelu.input);
    if (status != STATUS_OK) {
        descriptors_destroy(&fresh.descriptors);
        return status;
    }
    blas->plans = reallocate(blas->plans, (size_t)blas->plan_count + 1, sizeof fresh);
    blas->plans[blas->plan_count] = fresh;
    *found = &blas->plans[blas->plan_count++];
    return STATUS_OK;
}

static enum status multiply(struct blas *blas, const struct multiplication *m,
                            struct gelu_step gelu)
{
    struct plan *plan = NULL;
    TRY(find_plan(blas, m, gelu, &plan));
    struct descriptors *d = &plan->descriptors;
    const float alpha = 1, beta = m->addend ? 1 : 0;
    TRY(set_epilogue(d, m, gelu.input));
    return descriptors_multiply(d, 0,
                                &(struct product_call){.handle = blas->handle,
                                                       .alpha = &alpha,
                                                       .a = m->a.data,
                                                       .b = m->b.data,
                                                       .beta = &beta,
                                                       .addend = m->addend ? m->addend : m->c.data,
                                                       .c = (void *)m->c.data,
                                                       .workspace = blas->workspace,
                                                       .workspace_bytes = blas->workspace_bytes,
                                                       .stream = blas->stream});
}

enum status blas_multiply(struct blas *blas, const struct multiplication *m)
{
    return multiply(blas, m, (struct gelu_step){0});
}

bool blas_multiply_with_gelu(struct blas *blas, const struct multiplication *m,
                             struct gelu_step gelu)
{
    /* Any failure counts as a refusal. If the GPU is at fault, the plain product fails too. */
    blas->fuses_gelu =
        blas->fuses_gelu && m->operands == DTYPE_BF16 && multiply(blas, m, gelu) == STATUS_OK;
    return blas->fuses_gelu;
}

void blas_destroy(struct blas *blas)
{
    for (int i = 0; i < blas->plan_count; i++)
        descriptors_destroy(&blas->plans[i].descriptors);
    cublasLtDestroy(blas->handle);
    free(blas->plans);
    free(blas);
}
