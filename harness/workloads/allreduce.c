/* Out-of-place sum of f32, counted in bus bytes: size x 2(n-1)/n, as nccl-tests does. */
#include "workloads/workload.h"

/* Lanes weigh one noise vector alike and another by their position. With 3-bit noise and weights
 * up to 31, the sum is exact in any order for 65,536 lanes. */
enum { NOISE_BITS = 3, WEIGHTS = 31 };

static float weight(int position)
{
    return (float)(position % WEIGHTS + 1);
}

static enum status allreduce_prepare(struct job *job)
{
    const struct task *task = &job->task;
    uint64_t count = task->extent.bytes / sizeof(float);
    TRY(job_buffer(job, count, sizeof(float), job->state));
    TRY(job_buffer(job, count, sizeof(float), &job->output));
    job->collective_input = job->state;
    job->work = (double)task->extent.bytes * 2 * (task->lanes - 1) / task->lanes;
    return job_fill(job, job->state,
                    (struct pattern){JOB_SEED, NOISE_BITS, 1, weight(task->position)});
}

static enum status allreduce_step(struct job *job, int stream, int slot)
{
    return comm_allreduce(job->comm, job->streams[stream], buffer_slot(job->collective_input, slot),
                          buffer_slot(&job->output, slot), job->output.slots.length);
}

static enum status allreduce_validate(struct job *job, struct slots written, struct tally *tally)
{
    struct pattern sum = {JOB_SEED, NOISE_BITS, (float)job->task.lanes, 0};
    for (int position = 0; position < job->task.lanes; position++)
        sum.second += weight(position);
    return LAUNCH(kernel_pattern_check, job_queue(job, 0), job->output.data, written, sum, tally);
}

const struct workload allreduce_workload = {
    .prepare = allreduce_prepare,
    .step = allreduce_step,
    .validate = allreduce_validate,
    .state_bytes = sizeof(struct buffer),
};
