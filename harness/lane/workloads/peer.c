/* Copies from one GPU to another. The lane leaves its data on each other GPU of the node, and
 * fetches it back from the one whose turn it is. */
#include "shared/protocol/workload.h"

static enum status peer_applies(const struct task *task, const struct hardware *hardware)
{
    TRY(applies_to_gpus(task, hardware));
    if (hardware->most_gpus_on_node < 2)
        return FAIL(STATUS_UNSUPPORTED, "copies between GPUs need two GPUs on a node");
    return STATUS_OK;
}

static struct extent peer_large_extent(const struct task *task, const struct hardware *hardware)
{
    (void)task;
    return (struct extent){.bytes = smaller(filling_bytes(hardware), COPY_BYTES)};
}

/* A GPU holds its own buffer, and one for each other GPU to read. */
static uint64_t peer_slot_bytes(const struct task *task)
{
    return (uint64_t)task->node_gpus * round_up(task->extent.bytes, SLOT_ALIGNMENT_BYTES);
}

const struct workload peer_workload = {
    .unit = "GB/s",
    .options = TAKES_SIZE,
    .teamwork = WORKS_IN_PAIRS,
    .applies = peer_applies,
    .large_extent = peer_large_extent,
    .slot_bytes = peer_slot_bytes,
};

#ifdef LANE_SIDE
#include "lane/job/operations.h"

static enum status peer_prepare(struct job *job)
{
    struct peer **peers = job->state;
    job->work = (double)job->task.extent.bytes;
    TRY(job_buffer(job, job->task.extent.bytes / sizeof(float), sizeof(float), &job->output));
    TRY(job_fill(job, &job->output, job_pattern(job, 1, 1)));
    for (int local_index = 0;
         local_index < job->task.node_gpus && job->task.local_index < job->task.node_gpus;
         local_index++) {
        if (local_index == job->task.local_index)
            continue;
        TRY(peer_open(job->device, job->task.local_index, local_index, buffer_bytes(&job->output),
                      &peers[local_index]));
        TRY(peer_put(job->streams[0], peers[local_index], job->output.data,
                     buffer_bytes(&job->output)));
    }
    return STATUS_OK;
}

static enum status peer_step(struct job *job, int stream, int slot)
{
    struct peer *const *peers = job->state;
    char *to = buffer_slot(&job->output, slot);
    job->staged = !peer_is_direct(peers[job->peer]);
    return peer_get(job->streams[stream], peers[job->peer],
                    (uint64_t)(to - (char *)job->output.data), to, job->task.extent.bytes);
}

static enum status peer_validate(struct job *job, struct slots written, struct tally *tally)
{
    return LAUNCH(kernel_pattern_check, job_queue(job, 0), job->output.data, written,
                  job_pattern(job, 1, 1), tally);
}

static void peer_release(struct job *job)
{
    struct peer *const *peers = job->state;
    for (int local_index = 0; local_index < job->task.node_gpus; local_index++)
        if (peers[local_index])
            peer_close(peers[local_index]);
}

const struct operations peer_operations = {
    .prepare = peer_prepare,
    .step = peer_step,
    .validate = peer_validate,
    .release = peer_release,
    .state_bytes = GPUS_MAX * sizeof(struct peer *),
};
#endif
