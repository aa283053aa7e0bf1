/* Launches of a kernel that only counts itself, plain or from a graph. In the latency variants the
 * timing loop waits after every step. */
#include "shared/protocol/workload.h"

static bool measures_latency(const struct task *task)
{
    return task_is(task, "latency") || task_is(task, "graph_latency");
}

static uint64_t launch_slot_bytes(const struct task *task)
{
    return task_buffer_bytes(task, sizeof(uint64_t));
}

static void launch_add_figures(const struct task *task, const struct measured_lane *lanes,
                               cJSON *result)
{
    (void)lanes;
    if (measures_latency(task))
        json_add_figure(result, "latency_us",
                        1e6 * task->lanes * task->streams / json_number(result, "value"));
}

const struct workload launch_workload = {
    .unit = "launches/s",
    .applies = applies_to_gpus,
    .slot_bytes = launch_slot_bytes,
    .add_figures = launch_add_figures,
};

#ifdef LANE_SIDE
#include "kernels/count.h"
#include "lane/job/operations.h"

enum { KERNELS_IN_A_GRAPH = 100 };

static enum status count(struct job *job, int stream)
{
    return LAUNCH(kernel_count, job_queue(job, stream), buffer_slot(&job->output, stream));
}

static enum status launch_prepare(struct job *job)
{
    struct graph **graphs = job->state;
    const bool graphed = task_is(&job->task, "graph_rate") || task_is(&job->task, "graph_latency");
    job->work = task_is(&job->task, "graph_rate") ? KERNELS_IN_A_GRAPH : 1;
    job->waits_each_step = measures_latency(&job->task);
    TRY(job_buffer(job, 1, sizeof(uint64_t), &job->output));
    for (int stream = 0; graphed && stream < job->task.streams; stream++) {
        TRY(graph_begin(job->streams[stream]));
        for (int i = 0; i < (int)job->work; i++)
            TRY(count(job, stream));
        TRY(graph_end(job->streams[stream], &graphs[stream]));
    }
    return STATUS_OK;
}

static enum status launch_step(struct job *job, int stream, int slot)
{
    struct graph *const *graphs = job->state;
    (void)slot; /* a counter for each stream */
    return graphs[stream] ? graph_launch(graphs[stream], job->streams[stream]) : count(job, stream);
}

static enum status launch_validate(struct job *job, struct slots written, struct tally *tally)
{
    uint64_t launches = job->operation_count / (uint64_t)job->task.streams * (uint64_t)job->work;
    return LAUNCH(kernel_count_check, job_queue(job, 0), job->output.data, written, launches,
                  tally);
}

static void launch_release(struct job *job)
{
    struct graph *const *graphs = job->state;
    for (int stream = 0; stream < job->task.streams && graphs[stream]; stream++)
        graph_destroy(graphs[stream]);
}

const struct operations launch_operations = {
    .prepare = launch_prepare,
    .step = launch_step,
    .validate = launch_validate,
    .release = launch_release,
    .state_bytes = STREAMS_MAX * sizeof(struct graph *),
};
#endif
