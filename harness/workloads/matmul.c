/* C = A B, counted as 2 m n k operations. */
#include "kernels/matmul.h"
#include "backend/gemm.h"
#include "workloads/matmul_reference.h"
#include "workloads/workload.h"

struct matmul {
    struct buffer a, b;
    void *reference;
    struct gemm *plans[STREAMS_MAX];
};

static enum status make_operand(struct job *job, struct operand operand, struct buffer *buffer)
{
    TRY(job_buffer(job, operand.lines * operand.depth, dtype_bytes(operand.dtype), buffer));
    return LAUNCH(kernel_operand_fill, job_queue(job, 0), buffer->data, buffer->slots, operand);
}

static enum status matmul_prepare(struct job *job)
{
    struct matmul *x = job->state;
    const enum dtype dtype = job->task.dtype;
    const struct shape s = job->task.extent.shape;
    const struct matmul_inputs inputs = matmul_inputs(dtype, s);
    const uint64_t reference_bytes = sizeof(double[PERIOD_A][PERIOD_B]);
    job->work = 2.0 * (double)s.m * (double)s.n * (double)s.k;
    TRY(make_operand(job, inputs.a, &x->a));
    TRY(make_operand(job, inputs.b, &x->b));
    TRY(job_buffer(job, s.m * s.n, dtype_bytes(dtype_of_product(dtype)), &job->output));
    TRY(job_allocate(job, reference_bytes, &x->reference));
    return stream_upload(job->streams[0], x->reference, matmul_reference(dtype, s),
                         reference_bytes);
}

static enum status matmul_validate(struct job *job, struct slots written, struct tally *tally)
{
    const struct matmul *x = job->state;
    return LAUNCH(kernel_product_check, job_queue(job, 0), job->output.data, written,
                  matmul_tolerance(job->task.dtype, job->task.extent.shape), x->reference, tally);
}

static enum status vendor_prepare(struct job *job)
{
    struct matmul *x = job->state;
    for (int i = 0; i < job->task.streams; i++)
        TRY(gemm_create(job->streams[i], job->task.dtype, job->task.extent.shape, &x->plans[i]));
    job->choices = gemm_choices(x->plans[0]);
    return matmul_prepare(job);
}

static enum status vendor_step(struct job *job, int stream, int slot)
{
    const struct matmul *x = job->state;
    return gemm_run(x->plans[stream], job->choice, buffer_slot(&x->a, slot),
                    buffer_slot(&x->b, slot), buffer_slot(&job->output, slot));
}

static void vendor_release(struct job *job)
{
    const struct matmul *x = job->state;
    for (int i = 0; i < job->task.streams && x->plans[i]; i++)
        gemm_destroy(x->plans[i]);
}

static enum status tiled_step(struct job *job, int stream, int slot)
{
    const struct matmul *x = job->state;
    return LAUNCH(kernel_matmul_tiled, job_queue(job, stream), buffer_slot(&x->a, slot),
                  buffer_slot(&x->b, slot), buffer_slot(&job->output, slot),
                  job->task.extent.shape);
}

static enum status naive_step(struct job *job, int stream, int slot)
{
    const struct matmul *x = job->state;
    return LAUNCH(kernel_matmul_naive, job_queue(job, stream), buffer_slot(&x->a, slot),
                  buffer_slot(&x->b, slot), buffer_slot(&job->output, slot),
                  job->task.extent.shape);
}

const struct workload matmul_vendor_workload = {
    .prepare = vendor_prepare,
    .step = vendor_step,
    .validate = matmul_validate,
    .release = vendor_release,
    .state_bytes = sizeof(struct matmul),
};

const struct workload matmul_tiled_workload = {
    .prepare = matmul_prepare,
    .step = tiled_step,
    .validate = matmul_validate,
    .state_bytes = sizeof(struct matmul),
};

const struct workload matmul_naive_workload = {
    .prepare = matmul_prepare,
    .step = naive_step,
    .validate = matmul_validate,
    .state_bytes = sizeof(struct matmul),
};
