#include "worker/job.h"

#include <inttypes.h>
#include <stdlib.h>

#include "workloads/workload.h"

enum { POISON = 0xff }; /* NaN in every floating-point type */

enum status job_allocate(struct job *job, uint64_t bytes, void **memory)
{
    if (job->allocation_count == JOB_ALLOCATIONS_MAX)
        return FAIL(STATUS_FAULT, "a workload may hold %d allocations", JOB_ALLOCATIONS_MAX);
    TRY(device_allocate(job->device, bytes, memory));
    job->allocations[job->allocation_count++] = *memory;
    return STATUS_OK;
}

enum status job_buffer(struct job *job, uint64_t length, uint64_t element_bytes,
                       struct buffer *buffer)
{
    uint64_t stride = round_up(length, SLOT_ALIGNMENT_BYTES / element_bytes);
    *buffer = (struct buffer){NULL, {(uint64_t)job->task.slots, stride, length}, element_bytes};
    return job_allocate(job, buffer_bytes(buffer), &buffer->data);
}

enum status job_fill(struct job *job, const struct buffer *buffer, struct pattern pattern)
{
    return LAUNCH(kernel_pattern_fill, job_queue(job, 0), buffer->data,
                  buffer->slots.count * buffer->slots.stride, pattern);
}

static enum status check(struct job *job, struct slots written, struct tally *tally)
{
    static const struct tally blank = {0, UINT64_MAX};
    *tally = blank;
    TRY(stream_upload(job->streams[0], job->tally, &blank, sizeof blank));
    TRY(job->workload->validate(job, written, job->tally));
    TRY(stream_download(job->streams[0], tally, job->tally, sizeof *tally));
    return stream_wait(job->streams[0]);
}

enum status job_open(struct job *job, struct device *device, const struct task *task)
{
    *job = (struct job){.task = *task, .device = device, .choices = 1};
    job->workload = workload_operations(task->workload);
    job->state = allocate(1, job->workload->state_bytes);
    TRY(event_create(&job->start));
    TRY(event_create(&job->end));
    for (int i = 0; i < task->streams; i++) {
        TRY(stream_create(device, &job->streams[i]));
        TRY(event_create(&job->joins[i]));
    }
    TRY(job_allocate(job, sizeof *job->tally, (void **)&job->tally));
    TRY(job->workload->prepare(job));
    TRY(job_poison(job));

    /* The check must reject poison. This also loads its kernel, which CUDA does lazily and which
     * could deadlock once a collective is in flight. */
    struct tally tally;
    struct slots first = {1, job->output.slots.stride, job->output.slots.length};
    TRY(check(job, first, &tally));
    if (tally.right != 0 || tally.first_wrong != 0)
        return FAIL(STATUS_FAULT, "the check did not reject an output that was never written");
    return STATUS_OK;
}

enum status job_poison(struct job *job)
{
    TRY(stream_set(job->streams[0], job->output.data, POISON, buffer_bytes(&job->output)));
    return stream_wait(job->streams[0]);
}

enum status job_validate(struct job *job)
{
    struct slots written = job->output.slots;
    if (job->operations < written.count)
        written.count = job->operations;
    struct tally tally;
    TRY(check(job, written, &tally));
    uint64_t total = written.count * written.length;
    if (total > 0 && tally.right == total && tally.first_wrong == UINT64_MAX)
        return STATUS_OK;
    if (tally.first_wrong == UINT64_MAX)
        return FAIL(STATUS_WRONG, "the check accounted for %llu of %" PRIu64 " elements",
                    tally.right, total);
    return FAIL(STATUS_WRONG, "%llu of %" PRIu64 " elements are wrong, the first at index %llu",
                total - tally.right, total, tally.first_wrong % written.stride);
}

void job_close(struct job *job)
{
    if (!job->workload)
        return;
    if (job->workload->release)
        job->workload->release(job);
    for (int i = 0; i < job->allocation_count; i++)
        device_free(job->allocations[i]);
    for (int i = 0; i < job->task.streams; i++) {
        if (job->joins[i])
            event_destroy(job->joins[i]);
        if (job->streams[i])
            stream_destroy(job->streams[i]);
    }
    if (job->start)
        event_destroy(job->start);
    if (job->end)
        event_destroy(job->end);
    free(job->state);
    *job = (struct job){0};
}
