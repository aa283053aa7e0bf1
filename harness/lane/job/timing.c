#include "lane/job/timing.h"

#include "lane/job/operations.h"
#include "shared/base/clock.h"

#define TRIAL_SECONDS 0.004
#define LONG_STEP_SECONDS 0.1 /* one trial of such steps is telling enough */
/* A later choice must win by more than noise, or runs would differ for no reason. */
#define TRIAL_MARGIN 0.99
enum { TRIAL_ROUNDS = 3, CHOICES_MAX = 8, GRAPH_STEPS = 256 };

atomic_bool timing_cancelled;

static enum status finish(struct job *job, struct stream *stream)
{
    return job->comm ? comm_wait(job->comm, stream) : stream_wait(stream);
}

/* Lanes get their orders tens of microseconds apart, which is several small collectives. The tally
 * is free to use until the next check. */
enum status timing_meet(struct job *job)
{
    if (!job->comm)
        return STATUS_OK;
    const struct collective_call call = {.kind = COLLECTIVE_ALLREDUCE,
                                         .dtype = DTYPE_I32,
                                         .op = OP_MAX,
                                         .rank = job->task.call.rank,
                                         .ranks = job->task.call.ranks,
                                         .count = 1};
    TRY(comm_run(job->comm, job->streams[0], &call, job->tally, job->tally));
    return comm_wait(job->comm, job->streams[0]);
}

/* Takes the slots from *slot onwards. */
static enum status queue_step(struct job *job, int fused, int *slot)
{
    if (atomic_load_explicit(&timing_cancelled, memory_order_relaxed))
        return FAIL(STATUS_PEER, "cancelled");
    if (fused)
        TRY(comm_group_begin());
    for (int call = 0; call == 0 || call < fused; call++) {
        for (int stream = 0; stream < job->task.streams; stream++)
            TRY(job->operations->step(job, stream, (*slot)++));
        *slot = *slot < job->task.slots ? *slot : 0;
    }
    return fused ? comm_group_end() : STATUS_OK;
}

/* Time that does not count moves the window's start. */
static enum status queue_steps(struct job *job, uint64_t steps, struct window *window)
{
    const struct collective_settings *settings = &job->task.collective;
    const bool waits = job->waits_each_step || settings->blocking;
    for (int slot = 0; steps > 0; steps--) {
        TRY(job->recording ? graph_launch(job->recording, job->streams[0])
                           : queue_step(job, settings->fused, &slot));
        for (int stream = 0; waits && stream < job->task.streams; stream++)
            TRY(finish(job, job->streams[stream]));
        if (settings->blocking == BLOCK_AND_MEET || settings->blocking == BLOCK_AND_MEET_UNTIMED) {
            const double before = clock_seconds();
            TRY(timing_meet(job));
            window->start += settings->blocking == BLOCK_AND_MEET ? 0 : clock_seconds() - before;
        }
    }
    return STATUS_OK;
}

static enum status record(struct job *job, uint64_t steps, struct graph **graph)
{
    TRY(graph_begin(job->streams[0]));
    for (int slot = 0; steps > 0; steps--)
        TRY(queue_step(job, job->task.collective.fused, &slot));
    return graph_end(job->streams[0], graph);
}

enum status timing_record(struct job *job)
{
    return record(job, (uint64_t)job->task.collective.graph_steps, &job->recording);
}

uint64_t timing_operations(const struct job *job, uint64_t steps)
{
    const struct collective_settings *settings = &job->task.collective;
    return steps * (uint64_t)job->task.streams * (uint64_t)(settings->fused ? settings->fused : 1) *
           (uint64_t)(settings->graph_steps ? settings->graph_steps : 1);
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
    TRY(finish(job, first));
    window->end = clock_seconds();
    return event_seconds(job->start, job->end, &window->device_seconds);
}

enum status timing_run(struct job *job, uint64_t steps, struct window *window)
{
    job->operation_count = timing_operations(job, steps);
    TRY(timing_meet(job));
    TRY(open_window(job, window));
    TRY(queue_steps(job, steps, window));
    return close_window(job, window);
}

enum status timing_run_once(struct job *job)
{
    struct window unused;
    job->operation_count = (uint64_t)job->task.streams;
    TRY(open_window(job, &unused));
    TRY(queue_step(job, 0, &(int){0}));
    return close_window(job, &unused);
}

static enum status time_each(struct job *job, uint64_t steps, struct event *const *marks,
                             struct latencies *latencies)
{
    int slot = 0;
    TRY(timing_meet(job));
    TRY(event_record(marks[0], job->streams[0]));
    for (uint64_t step = 0; step < steps; step++) {
        TRY(queue_step(job, 0, &slot));
        TRY(event_record(marks[step + 1], job->streams[0]));
    }
    TRY(finish(job, job->streams[0]));
    for (uint64_t step = 0; step < steps; step++) {
        double seconds = 0;
        TRY(event_seconds(marks[step], marks[step + 1], &seconds));
        latencies->seconds[step] = (float)seconds;
    }
    return STATUS_OK;
}

enum status timing_run_each(struct job *job, uint64_t steps, struct latencies *latencies)
{
    struct event *marks[LATENCIES_MAX + 1] = {0};
    enum status status = STATUS_OK;
    job->operation_count = steps;
    for (uint64_t i = 0; i <= steps && status == STATUS_OK; i++)
        status = event_create(&marks[i]);
    if (status == STATUS_OK)
        status = time_each(job, steps, marks, latencies);
    for (uint64_t i = 0; i <= steps && marks[i]; i++)
        event_destroy(marks[i]);
    return status;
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
    job->operation_count = *steps = round_up(*steps, recorded);
    struct graph *graph = NULL;
    enum status status = record(job, recorded, &graph);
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
