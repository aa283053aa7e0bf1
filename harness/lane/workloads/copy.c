/* Copies between host and device: one way, or both at once on two streams. Counted as bytes moved.
 * A copy of pageable memory blocks its thread, so there the two directions take turns.
 * The job's output is on the device, where the check runs: what went up, then what came down. */
#include "lane/job/operations.h"
#include "shared/base/text.h"

struct copy {
    bool up, down;
    uint64_t bytes, half; /* of one copy; where the part that came down starts in a slot */
    struct buffer host_source, host_target, device_source;
};

static enum status prepare_sources(struct job *job, struct copy *c, bool pinned)
{
    const uint64_t count = c->bytes / sizeof(float);
    struct pattern pattern = job_pattern(job, 1, 1);
    if (c->up)
        TRY(job_host_buffer(job, count, sizeof(float), pinned, &c->host_source));
    if (c->down) {
        TRY(job_host_buffer(job, count, sizeof(float), pinned, &c->host_target));
        TRY(job_buffer(job, count, sizeof(float), &c->device_source));
    }
    TRY(job_fill(job, &job->output, pattern));
    for (int slot = 0; slot < job->task.slots; slot++) {
        pattern.base = (uint64_t)slot * job->output.slots.stride + c->half / sizeof(float);
        if (c->up)
            TRY(stream_download(job->streams[0], buffer_slot(&c->host_source, slot),
                                buffer_slot(&job->output, slot), c->bytes));
        if (c->down)
            TRY(LAUNCH(kernel_pattern_fill, job_queue(job, 0), buffer_slot(&c->device_source, slot),
                       count, pattern));
    }
    return STATUS_OK;
}

static enum status copy_prepare(struct job *job)
{
    struct copy *c = job->state;
    const char *variant = workload_catalog[job->task.workload].variant;
    c->up = !text_starts(variant, "d2h");
    c->down = !text_starts(variant, "h2d");
    c->bytes = job->task.extent.bytes;
    c->half = c->up && c->down ? c->bytes : 0;
    job->work = (double)(c->bytes + c->half);
    for (int i = 0; c->half && i < job->task.streams; i++)
        TRY(job_add_stream(job));
    TRY(job_buffer(job, (c->bytes + c->half) / sizeof(float), sizeof(float), &job->output));
    job->also_poisoned = c->down ? &c->host_target : NULL;
    return prepare_sources(job, c, !strstr(variant, "pageable"));
}

static enum status copy_step(struct job *job, int stream, int slot)
{
    const struct copy *c = job->state;
    if (c->up)
        TRY(stream_upload(job->streams[stream], buffer_slot(&job->output, slot),
                          buffer_slot(&c->host_source, slot), c->bytes));
    if (c->down)
        TRY(stream_download(job->streams[c->up ? job->task.streams + stream : stream],
                            buffer_slot(&c->host_target, slot),
                            buffer_slot(&c->device_source, slot), c->bytes));
    return STATUS_OK;
}

static enum status copy_validate(struct job *job, struct slots written, struct tally *tally)
{
    const struct copy *c = job->state;
    for (int slot = 0; c->down && (uint64_t)slot < written.count; slot++)
        TRY(stream_upload(job->streams[0], (char *)buffer_slot(&job->output, slot) + c->half,
                          buffer_slot(&c->host_target, slot), c->bytes));
    return LAUNCH(kernel_pattern_check, job_queue(job, 0), job->output.data, written,
                  job_pattern(job, 1, 1), tally);
}

const struct workload copy_workload = {
    .prepare = copy_prepare,
    .step = copy_step,
    .validate = copy_validate,
    .state_bytes = sizeof(struct copy),
};
