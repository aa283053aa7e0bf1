/* Training as a workload: a step is one update of all replicas. The train command gives the same
 * orders as a measurement does, and those with a file besides. */
#include <signal.h>

#include "lane/job/operations.h"
#include "lane/workloads/train/trainer.h"
#include "shared/base/text.h"

static enum status train_prepare(struct job *job)
{
    const struct task *task = &job->task;
    /* A scheduler signals every process, and the ranks may still want a checkpoint from this one.
     */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    TRY(job_add_stream(job));
    job->work = task->train.recipe.batch / task->lanes * task->train.shape.context;
    job->device_bytes += (uint64_t)gpt_device_bytes(&task->train, task->dtype, task->lanes);
    TRY(trainer_open(job->state, job->device, task, job->streams[0], job->streams[1], job->link));
    return task->transport && task->transport != TRANSPORT_MPI ? trainer_rehearse(job->state)
                                                               : STATUS_OK;
}

static enum status train_connect(struct job *job)
{
    return trainer_connect(job->state, job->comm);
}

static enum status train_step(struct job *job, int stream, int slot)
{
    (void)stream, (void)slot;
    double blocked_seconds = 0;
    TRY(trainer_step(job->state, &blocked_seconds));
    job->idle_seconds += blocked_seconds;
    return STATUS_OK;
}

static enum status save(struct trainer *trainer, const char *directory, struct reply *reply)
{
    const enum status status = trainer_save(trainer, directory);
    if (status != STATUS_ENVIRONMENT)
        return status;
    reply->figures.unsaved = true; /* the replica is sound, and may go on */
    TEXT_SET(reply->text, "%s", failure_text());
    return STATUS_OK;
}

static enum status train_handle_order(struct job *job, const struct order *order,
                                      struct reply *reply)
{
    struct trainer *t = job->state;
    switch (order->phase) {
    case PHASE_OPEN_DATA:
        return tokens_open(&t->data, order->path, t->task.format, t->task.shape.context);
    case PHASE_LOAD_WEIGHTS:
    case PHASE_RESUME:
        return trainer_load(t, order->path, order->phase == PHASE_RESUME);
    case PHASE_EVALUATE:
        return trainer_evaluate(t, order->path, &reply->figures.loss_sum);
    case PHASE_SAVE:
        return job->task.position == 0 ? save(t, order->path, reply) : STATUS_OK;
    case PHASE_VALIDATE:
        return trainer_check(t, &reply->figures.split, &reply->losses);
    default:
        t->recent_count = 0; /* a window is about to open, and there is no output to poison */
        return STATUS_OK;
    }
}

static void train_release(struct job *job)
{
    trainer_close(job->state);
}

const struct workload train_workload = {
    .prepare = train_prepare,
    .connect = train_connect,
    .step = train_step,
    .handle_order = train_handle_order,
    .release = train_release,
    .state_bytes = sizeof(struct trainer),
};
