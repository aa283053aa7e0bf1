/* The lane's side of a workload: its arithmetic. shared/protocol/workload.h has the ranks' side. */
#pragma once

#include "lane/job/job.h"
#include "shared/protocol/link.h"

struct operations {
    /* Allocates and fills the inputs, and sets the job's output and its work per operation. */
    enum status (*prepare)(struct job *job);
    /* Optional: called once the job has its communicator, by all its lanes together. */
    enum status (*connect)(struct job *job);
    /* Optional: queues the refilling of inputs that poisoning the output has overwritten. */
    enum status (*restore)(struct job *job);
    /* Queues one operation. It never allocates, frees or waits: beside NCCL that deadlocks. */
    enum status (*step)(struct job *job, int stream, int slot);
    /* Queues a check of the job's output, as far as `written` goes. */
    enum status (*validate)(struct job *job, struct slots written, struct tally *tally);
    /* In place of that and of an output: carries out PHASE_POISON, PHASE_VALIDATE and the orders
     * that name a file. Such a workload warms up in `connect`, and its steps may wait for its own
     * streams. */
    enum status (*handle_order)(struct job *job, const struct order *order, struct reply *reply);
    /* Optional: frees what the job does not own. Called after a failed prepare too. */
    void (*release)(struct job *job);
    size_t state_bytes;               /* of job->state, which starts zeroed */
    const struct operations *spilled; /* the same in tiles, for a task over its memory limit */
};

/* By index in the catalog. */
extern const struct operations *const workload_operations[];
