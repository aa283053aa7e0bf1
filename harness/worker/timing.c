#include "worker/timing.h"

#include "base/clock.h"
#include "workloads/workload.h"

#define TRIAL_SECONDS 0.004
#define LONG_STEP_SECONDS 0.1 /* one trial of such steps is telling enough */
/* A later choice must win by more than noise, or runs would differ for no reason. */
#define TRIAL_MARGIN 0.99
enum { TRIAL_ROUNDS = 3, CHOICES_MAX = 8, GRAPH_STEPS = 256 };

atomic_bool timing_cancelled;

static enum status queue_steps(struct job *job, uint64_t steps)
{
    enum status (*const step)(struct job *, int, int) = job->workload->step;
    const int streams = job->task.streams;
    const bool serial = workload_catalog[job->task.workload].serial;
    for (int slot = 0; steps > 0; steps--) {
        if (atomic_load_explicit(&timing_cancelled, memory_order_relaxed))
            return FAIL(STATUS_PEER, "cancelled");
        for (int stream = 0; stream < streams; stream++)
            TRY(step(job, stream, slot++));
        for (int stream = 0; serial && stream < streams; stream++)
            TRY(stream_wait(job->streams[stream]));
        if (slot >= job->task.slots)
            slot = 0;
    }
    return STATUS_OK;
}

static enum status open_window(struct job *job, struct window *window)
{
    window->start = clock_seconds();
    TRY(event_record(job->start, job->streams[0]));
    for (int i = 1; i < job->stream_count; i++)
        TRY(stream_follow(job->streams[i], job->start));
    return STATUS_OK;
}

static enum status close_window(struct job *job, struct window *window)
{
    struct stream *first = job->streams[0];
    for (int i = 1; i < job->stream_count; i++) {
        TRY(event_record(job->joins[i], job->streams[i]));
        TRY(stream_follow(first, job->joins[i]));
    }
    TRY(event_record(job->end, first));
    TRY(job->comm ? comm_wait(job->comm, first) : stream_wait(first));
    window->end = clock_seconds();
    return event_seconds(job->start, job->end, &window->device_seconds);
}

enum status timing_run(struct job *job, uint64_t steps, struct window *window)
{
    job->operations = steps * (uint64_t)job->task.streams;
    TRY(open_window(job, window));
    TRY(queue_steps(job, steps));
    return close_window(job, window);
}

static enum status replay(struct job *job, struct graph *graph, uint64_t times,
                          struct window *window)
{
    TRY(open_window(job, window));
    while (times-- > 0)
        TRY(graph_launch(graph, job->streams[0]));
    return close_window(job, window);
}

enum status timing_run_gapless(struct job *job, uint64_t *steps, struct window *window)
{
    /* A whole turn of the slots, or a replay would find its data in the cache. */
    uint64_t recorded = round_up(GRAPH_STEPS, (uint64_t)job->task.slots);
    recorded = *steps < recorded ? *steps : recorded;
    job->operations = *steps = round_up(*steps, recorded);
    struct graph *graph = NULL;
    TRY(graph_begin(job->streams[0]));
    TRY(queue_steps(job, recorded));
    enum status status = graph_end(job->streams[0], &graph);
    if (status == STATUS_OK)
        status = replay(job, graph, *steps / recorded, window);
    if (graph)
        graph_destroy(graph);
    return status;
}

enum status timing_tune(struct job *job)
{
    const int choices = job->choices < CHOICES_MAX ? job->choices : CHOICES_MAX;
    struct window window;
    job->choice = 0;
    if (choices == 1)
        return STATUS_OK;
    TRY(timing_run(job, 1, &window));
    uint64_t steps = (uint64_t)fmin(1000, ceil(TRIAL_SECONDS / (window.end - window.start)));

    const int rounds = window.end - window.start > LONG_STEP_SECONDS ? 1 : TRIAL_ROUNDS;
    double seconds[CHOICES_MAX] = {0};
    for (int round = 0; round < rounds; round++) {
        for (job->choice = 0; job->choice < choices; job->choice++) {
            double *fastest = &seconds[job->choice];
            if (round == TRIAL_ROUNDS - 1 && *fastest > 1.2 * seconds[0])
                continue;
            TRY(timing_run(job, steps, &window));
            *fastest = round ? fmin(*fastest, window.device_seconds) : window.device_seconds;
        }
    }
    job->choice = 0;
    for (int choice = 1; choice < choices; choice++)
        if (seconds[choice] < TRIAL_MARGIN * seconds[job->choice])
            job->choice = choice;
    return STATUS_OK;
}
