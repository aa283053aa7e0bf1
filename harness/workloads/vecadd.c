/* c = a + b, counted as three buffers moved. */
#include "kernels/vecadd.h"
#include "workloads/workload.h"

struct vecadd {
    struct buffer a, b;
};

static struct pattern pattern(const struct job *job, float a, float b)
{
    return (struct pattern){JOB_SEED + (uint32_t)job->task.position, 23, a, b};
}

static enum status vecadd_prepare(struct job *job)
{
    struct vecadd *v = job->state;
    uint64_t count = job->task.extent.bytes / sizeof(float);
    TRY(job_buffer(job, count, sizeof(float), &v->a));
    TRY(job_buffer(job, count, sizeof(float), &v->b));
    TRY(job_buffer(job, count, sizeof(float), &job->output));
    job->work = 3.0 * (double)job->task.extent.bytes;
    job->choices = kernel_vecadd_choices();
    TRY(job_fill(job, &v->a, pattern(job, 1, 0)));
    return job_fill(job, &v->b, pattern(job, 0, 1));
}

static enum status vecadd_step(struct job *job, int stream, int slot)
{
    const struct vecadd *v = job->state;
    return LAUNCH(kernel_vecadd, job_queue(job, stream), job->choice, buffer_slot(&v->a, slot),
                  buffer_slot(&v->b, slot), buffer_slot(&job->output, slot), v->a.slots.length);
}

static enum status vecadd_validate(struct job *job, struct slots written, struct tally *tally)
{
    return LAUNCH(kernel_pattern_check, job_queue(job, 0), job->output.data, written,
                  pattern(job, 1, 1), tally);
}

const struct workload vecadd_vector_workload = {
    .prepare = vecadd_prepare,
    .step = vecadd_step,
    .validate = vecadd_validate,
    .state_bytes = sizeof(struct vecadd),
};
