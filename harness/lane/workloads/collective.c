/* Every collective, counted in bus bytes. */
#include "kernels/collective.h"
#include "lane/job/operations.h"

struct state {
    struct buffer input; /* in place, the same memory as the output */
    struct collective_buffers layout;
};

static void *element_of(const struct buffer *buffer, int slot, uint64_t offset)
{
    return (char *)buffer_slot(buffer, slot) + offset * buffer->element_bytes;
}

static enum status fill(struct job *job)
{
    const struct state *state = job->state;
    struct slots slots = state->input.slots;
    slots.length = collective_input_length(job->task.call);
    return LAUNCH(kernel_collective_fill, job_queue(job, 0),
                  element_of(&state->input, 0, state->layout.input_offset), slots, job->task.call);
}

static enum status collective_prepare(struct job *job)
{
    struct state *state = job->state;
    const struct collective_call call = job->task.call;
    const bool in_place = job->task.collective.in_place;
    const uint64_t width = dtype_bytes(call.dtype);
    state->layout = collective_buffers(call, in_place);
    TRY(job_buffer(job, state->layout.output_room, width, &job->output));
    state->input = job->output;
    if (!in_place)
        TRY(job_buffer(job, state->layout.input_room, width, &state->input));
    job->output.slots.length = collective_output_length(call);
    job->collective_input = &state->input;
    job->work = (double)collective_bytes(call) * collective_bus_factor(call);
    return in_place ? STATUS_OK : fill(job);
}

static enum status collective_connect(struct job *job)
{
    return job->pool ? pool_register(job->pool, job->comm, &job->task.collective) : STATUS_OK;
}

static enum status collective_restore(struct job *job)
{
    return job->task.collective.in_place ? fill(job) : STATUS_OK;
}

static enum status collective_step(struct job *job, int stream, int slot)
{
    const struct state *state = job->state;
    return comm_run(job->comm, job->streams[stream], &job->task.call,
                    element_of(&state->input, slot, state->layout.input_offset),
                    element_of(&job->output, slot, state->layout.output_offset));
}

static enum status collective_validate(struct job *job, struct slots written, struct tally *tally)
{
    const struct state *state = job->state;
    return LAUNCH(kernel_collective_check, job_queue(job, 0),
                  element_of(&job->output, 0, state->layout.output_offset), written, job->task.call,
                  tally);
}

const struct workload collective_workload = {
    .prepare = collective_prepare,
    .connect = collective_connect,
    .restore = collective_restore,
    .step = collective_step,
    .validate = collective_validate,
    .state_bytes = sizeof(struct state),
};
