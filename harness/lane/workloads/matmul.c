/* C = A B, counted as 2 m n k operations. */
#include "lane/workloads/matmul.h"

#include "kernels/matmul.h"

enum status matmul_begin(struct job *job)
{
    struct matmul *x = job->state;
    const struct shape s = job->task.extent.shape;
    const uint64_t reference_bytes = sizeof(double[PERIOD_A][PERIOD_B]);
    const uint64_t workspace_bytes = task_workspace_bytes(&job->task);
    job->work = 2.0 * (double)s.m * (double)s.n * (double)s.k;
    for (int i = 0; i < job->stream_count && workspace_bytes; i++)
        TRY(job_allocate(job, workspace_bytes, &x->workspaces[i]));
    TRY(job_allocate(job, reference_bytes, &x->reference));
    return stream_upload(job->streams[0], x->reference, matmul_reference(job->task.dtype, s),
                         reference_bytes);
}

enum status multiplier_open(struct job *job, int stream, int edge, struct shape shape)
{
    struct matmul *x = job->state;
    struct multiplier *multiplier = &x->multipliers[stream][edge];
    *multiplier = (struct multiplier){job->streams[stream], shape};
    if (job_is(job, "vendor"))
        return gemm_create(multiplier->stream, job->task.dtype, shape, x->workspaces[stream],
                           task_workspace_bytes(&job->task), &multiplier->vendor);
    multiplier->own = job_is(job, "tiled") ? kernel_matmul_tiled : kernel_matmul_naive;
    return STATUS_OK;
}

enum status multiplier_run(const struct multiplier *multiplier, int choice, const void *a,
                           const void *b, void *c)
{
    if (multiplier->vendor)
        return gemm_run(multiplier->vendor, choice, a, b, c);
    return backend_launched(
        multiplier->own(stream_queue(multiplier->stream), a, b, c, multiplier->shape), "matmul");
}

void matmul_release(struct job *job)
{
    const struct matmul *x = job->state;
    for (int i = 0; i < job->stream_count; i++)
        for (int edge = 0; edge < COUNT_OF(x->multipliers[i]); edge++)
            if (x->multipliers[i][edge].vendor)
                gemm_destroy(x->multipliers[i][edge].vendor);
}

static enum status make_operand(struct job *job, struct operand operand, struct buffer *buffer)
{
    TRY(job_buffer(job, operand.lines * operand.depth, dtype_bytes(operand.dtype), buffer));
    return LAUNCH(kernel_operand_fill, job_queue(job, 0), buffer->data, buffer->slots, operand);
}

static enum status matmul_prepare(struct job *job)
{
    struct matmul *x = job->state;
    const struct shape s = job->task.extent.shape;
    const struct matmul_inputs inputs = matmul_inputs(job->task.dtype, s);
    TRY(matmul_begin(job));
    for (int i = 0; i < job->stream_count; i++)
        TRY(multiplier_open(job, i, 0, s));
    if (x->multipliers[0][0].vendor)
        job->choices = gemm_choices(x->multipliers[0][0].vendor);
    TRY(make_operand(job, inputs.a, &x->a));
    TRY(make_operand(job, inputs.b, &x->b));
    return job_buffer(job, s.m * s.n, dtype_bytes(dtype_of_product(job->task.dtype)), &job->output);
}

static enum status matmul_step(struct job *job, int stream, int slot)
{
    const struct matmul *x = job->state;
    return multiplier_run(x->multipliers[stream], job->choice, buffer_slot(&x->a, slot),
                          buffer_slot(&x->b, slot), buffer_slot(&job->output, slot));
}

static enum status matmul_validate(struct job *job, struct slots written, struct tally *tally)
{
    const struct matmul *x = job->state;
    return LAUNCH(kernel_product_check, job_queue(job, 0), job->output.data, written,
                  matmul_tolerance(job->task.dtype, job->task.extent.shape), x->reference, tally);
}

const struct workload matmul_workload = {
    .prepare = matmul_prepare,
    .step = matmul_step,
    .validate = matmul_validate,
    .release = matmul_release,
    .state_bytes = sizeof(struct matmul),
    .spilled = &matmul_spilled_workload,
};
