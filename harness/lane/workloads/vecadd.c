/* c = a + b, counted as three buffers moved. */
#include "shared/protocol/workload.h"

/* Large enough for the link's full rate, and small enough that the pipeline fills at once. */
#define TILE_BYTES (32 * MIB)

static struct extent vecadd_large_extent(const struct task *task, const struct hardware *hardware)
{
    (void)task;
    return (struct extent){.bytes = filling_bytes(hardware)};
}

static uint64_t vecadd_slot_bytes(const struct task *task)
{
    return 3 * round_up(task->extent.bytes, SLOT_ALIGNMENT_BYTES);
}

static struct extent vecadd_tile(const struct task *task, uint64_t edge)
{
    return (struct extent){
        .bytes = smaller(edge * sizeof(float), smaller(TILE_BYTES, task->extent.bytes))};
}

static struct peak vecadd_peak(const struct task *task, const struct gpu *gpu)
{
    /* Spilled, two buffers go up the link while the third comes down. */
    return task->spilled ? link_peak(gpu, 1.5) : memory_peak(gpu);
}

const struct workload vecadd_workload = {
    .unit = "GB/s",
    .options = TAKES_SIZE,
    .divides = true,
    .one_kernel = true,
    .large_extent = vecadd_large_extent,
    .slot_bytes = vecadd_slot_bytes,
    .tile = vecadd_tile,
    .peak = vecadd_peak,
};

#ifdef LANE_SIDE
#include "kernels/vecadd.h"
#include "lane/job/operations.h"

struct vecadd {
    struct buffer a, b;
    struct buffer tile_a, tile_b, tile_c; /* when spilled: a slot for each pipeline */
};

static enum status vecadd_prepare(struct job *job)
{
    struct vecadd *v = job->state;
    uint64_t count = job->task.extent.bytes / sizeof(float);
    TRY(job_buffer(job, count, sizeof(float), &v->a));
    TRY(job_buffer(job, count, sizeof(float), &v->b));
    TRY(job_buffer(job, count, sizeof(float), &job->output));
    job->work = 3.0 * (double)job->task.extent.bytes;
    job->choices = kernel_vecadd_choices();
    TRY(job_fill(job, &v->a, job_pattern(job, 1, 0)));
    return job_fill(job, &v->b, job_pattern(job, 0, 1));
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
                  job_pattern(job, 1, 1), tally);
}

/* Spilled, the vectors are in pinned host memory. Each pipeline is a stream that uploads a tile,
 * adds it and downloads it, so one's copies overlap the others' arithmetic and opposite copies. */

static uint64_t tile_length(const struct vecadd *v, uint64_t first)
{
    uint64_t left = v->a.slots.length - first;
    return left < v->tile_a.slots.length ? left : v->tile_a.slots.length;
}

static enum status fill_host(struct job *job, const struct buffer *host, struct pattern pattern)
{
    const struct vecadd *v = job->state;
    for (; pattern.base < host->slots.length; pattern.base += v->tile_a.slots.length) {
        uint64_t length = tile_length(v, pattern.base);
        TRY(LAUNCH(kernel_pattern_fill, job_queue(job, 0), v->tile_a.data, length, pattern));
        TRY(stream_download(job->streams[0], (float *)host->data + pattern.base, v->tile_a.data,
                            length * sizeof(float)));
    }
    return STATUS_OK;
}

static enum status spilled_prepare(struct job *job)
{
    struct vecadd *v = job->state;
    struct buffer *const hosts[] = {&v->a, &v->b, &job->output};
    struct buffer *const tiles[] = {&v->tile_a, &v->tile_b, &v->tile_c};
    for (int i = 0; i < COUNT_OF(hosts); i++) {
        TRY(job_host_buffer(job, job->task.extent.bytes / sizeof(float), sizeof(float), true,
                            hosts[i]));
        TRY(job_buffer(job, task_tile(&job->task).bytes / sizeof(float), sizeof(float), tiles[i]));
    }
    job->work = 3.0 * (double)job->task.extent.bytes;
    TRY(fill_host(job, &v->a, job_pattern(job, 1, 0)));
    return fill_host(job, &v->b, job_pattern(job, 0, 1));
}

static enum status spilled_step(struct job *job, int stream, int slot)
{
    const struct vecadd *v = job->state;
    (void)slot;
    stream = 0; /* a tile always takes the same pipeline, which keeps its writes in order */
    for (uint64_t first = 0; first < v->a.slots.length; first += v->tile_a.slots.length) {
        const uint64_t length = tile_length(v, first), bytes = length * sizeof(float);
        float *a = buffer_slot(&v->tile_a, stream), *b = buffer_slot(&v->tile_b, stream);
        float *c = buffer_slot(&v->tile_c, stream);
        TRY(stream_upload(job->streams[stream], a, (float *)v->a.data + first, bytes));
        TRY(stream_upload(job->streams[stream], b, (float *)v->b.data + first, bytes));
        TRY(LAUNCH(kernel_vecadd, job_queue(job, stream), 0, a, b, c, length));
        TRY(stream_download(job->streams[stream], (float *)job->output.data + first, c, bytes));
        stream = (stream + 1) % job->stream_count;
    }
    return STATUS_OK;
}

static enum status spilled_validate(struct job *job, struct slots written, struct tally *tally)
{
    const struct vecadd *v = job->state;
    struct pattern sum = job_pattern(job, 1, 1);
    for (; written.count && sum.base < written.length; sum.base += v->tile_c.slots.length) {
        const uint64_t length = tile_length(v, sum.base);
        TRY(stream_upload(job->streams[0], v->tile_c.data, (float *)job->output.data + sum.base,
                          length * sizeof(float)));
        TRY(LAUNCH(kernel_pattern_check, job_queue(job, 0), v->tile_c.data,
                   (struct slots){.count = 1, .stride = length, .length = length}, sum, tally));
    }
    return STATUS_OK;
}

static const struct operations spilled_operations = {
    .prepare = spilled_prepare,
    .step = spilled_step,
    .validate = spilled_validate,
    .state_bytes = sizeof(struct vecadd),
};

const struct operations vecadd_operations = {
    .prepare = vecadd_prepare,
    .step = vecadd_step,
    .validate = vecadd_validate,
    .state_bytes = sizeof(struct vecadd),
    .spilled = &spilled_operations,
};
#endif
