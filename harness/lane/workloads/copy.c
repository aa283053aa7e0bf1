/* Copies between host and device: one way, or both at once on two streams. Counted as bytes moved.
 * A copy of pageable memory blocks its thread, so there the two directions take turns.
 * The job's output is on the device, where the check runs: what went up, then what came down. */
#include "shared/protocol/workload.h"

static const struct variant {
    const char *name;
    bool up, down, pageable;
} variants[] = {
    {.name = "h2d", .up = true},
    {.name = "d2h", .down = true},
    {.name = "both", .up = true, .down = true},
    {.name = "h2d_pageable", .up = true, .pageable = true},
    {.name = "d2h_pageable", .down = true, .pageable = true},
    {.name = "both_pageable", .up = true, .down = true, .pageable = true},
};

static const struct variant *variant_of(const struct task *task)
{
    const struct variant *variant = variants;
    while (!task_is(task, variant->name))
        variant++;
    return variant;
}

static struct extent copy_large_extent(const struct task *task, const struct hardware *hardware)
{
    (void)task;
    return (struct extent){.bytes = smaller(filling_bytes(hardware), COPY_BYTES)};
}

/* A copy up has its target. A copy down has its source, and room for the check of what came. */
static uint64_t copy_slot_bytes(const struct task *task)
{
    const uint64_t buffers = variant_of(task)->up + 2 * variant_of(task)->down;
    return buffers * round_up(task->extent.bytes, SLOT_ALIGNMENT_BYTES);
}

static double copy_host_bytes(const struct task *task)
{
    const int buffers = variant_of(task)->up + variant_of(task)->down;
    return (double)round_up(task->extent.bytes, SLOT_ALIGNMENT_BYTES) * buffers * task->slots;
}

static struct peak copy_peak(const struct task *task, const struct gpu *gpu)
{
    const struct variant *variant = variant_of(task);
    return link_peak(gpu, variant->up && variant->down && !variant->pageable ? 2 : 1);
}

const struct workload copy_workload = {
    .unit = "GB/s",
    .options = TAKES_SIZE,
    .teamwork = WORKS_IN_TURNS,
    .applies = applies_to_gpus,
    .large_extent = copy_large_extent,
    .slot_bytes = copy_slot_bytes,
    .host_bytes = copy_host_bytes,
    .peak = copy_peak,
};

#ifdef LANE_SIDE
#include "lane/job/operations.h"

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
    const struct variant *variant = variant_of(&job->task);
    c->up = variant->up;
    c->down = variant->down;
    c->bytes = job->task.extent.bytes;
    c->half = c->up && c->down ? c->bytes : 0;
    job->work = (double)(c->bytes + c->half);
    for (int i = 0; c->half && i < job->task.streams; i++)
        TRY(job_add_stream(job));
    TRY(job_buffer(job, (c->bytes + c->half) / sizeof(float), sizeof(float), &job->output));
    job->also_poisoned = c->down ? &c->host_target : NULL;
    return prepare_sources(job, c, !variant->pageable);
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

const struct operations copy_operations = {
    .prepare = copy_prepare,
    .step = copy_step,
    .validate = copy_validate,
    .state_bytes = sizeof(struct copy),
};
#endif
