#include "worker/timing.h"

#include "base/clock.h"
#include "workloads/workload.h"

#define TRIAL_SECONDS 0.004
/* A later choice must win by more than noise, or runs would differ for no reason. */
#define TRIAL_MARGIN 0.99
enum { TRIAL_ROUNDS = 3, CHOICES_MAX = 16 };

atomic_bool timing_cancelled;

static enum status queue_steps(struct job *job, uint64_t steps)
{
    enum status (*const step)(struct job *, int, int) = job->workload->step;
    const int streams = job->task.streams;
    for (int slot = 0; steps > 0; steps--) {
        if (atomic_load_explicit(&timing_cancelled, memory_order_relaxed))
            return FAIL(STATUS_PEER, "cancelled");
        for (int stream = 0; stream < streams; stream++)
            TRY(step(job, stream, slot++));
        if (slot == job->task.slots)
            slot = 0;
    }
    return STATUS_OK;
}

enum status timing_run(struct job *job, uint64_t steps, struct window *window)
{
    struct stream *first = job->streams[0];
    job->operations = steps * (uint64_t)job->task.streams;
    window->start = clock_seconds();
    TRY(event_record(job->start, first));
    for (int i = 1; i < job->task.streams; i++)
        TRY(stream_follow(job->streams[i], job->start));
    TRY(queue_steps(job, steps));
    for (int i = 1; i < job->task.streams; i++) {
        TRY(event_record(job->joins[i], job->streams[i]));
        TRY(stream_follow(first, job->joins[i]));
    }
    TRY(event_record(job->end, first));
    TRY(job->comm ? comm_wait(job->comm, first) : stream_wait(first));
    window->end = clock_seconds();
    return event_seconds(job->start, job->end, &window->device_seconds);
}

enum status timing_tune(struct job *job)
{
    const int choices = job->choices < CHOICES_MAX ? job->choices : CHOICES_MAX;
    struct window window;
    job->choice = 0;
    if (choices == 1)
        return STATUS_OK;
    TRY(timing_run(job, 1, &window)); /* loads the kernel */
    TRY(timing_run(job, 1, &window));
    uint64_t steps = (uint64_t)fmin(1000, ceil(TRIAL_SECONDS / (window.end - window.start)));

    double seconds[CHOICES_MAX] = {0};
    for (int round = 0; round < TRIAL_ROUNDS; round++) {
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
