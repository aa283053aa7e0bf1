/* The timed loop. */
#pragma once

#include <stdatomic.h>

#include "lane/job/job.h"
#include "shared/protocol/link.h"

/* Once set, loops queue no more work. */
extern atomic_bool timing_cancelled;

/* The lanes of an NCCL communicator leave this together. Without one it does nothing. */
enum status timing_meet(struct job *job);
/* A step is one operation on each stream. Returns when the device has finished them all. */
enum status timing_run(struct job *job, uint64_t steps, struct window *window);

uint64_t timing_operations(const struct job *job, uint64_t steps);
/* From now on, a step replays a graph of the task's graph_steps. */
enum status timing_record(struct job *job);
/* One operation on each stream, neither fused nor from a graph. */
enum status timing_run_once(struct job *job);
/* Up to LATENCIES_MAX such operations, back to back, for a job of one stream. */
enum status timing_run_each(struct job *job, uint64_t steps, struct latencies *latencies);
/* Like timing_run but from a graph, for a job of one stream, so that the host's launch gaps stay
 * out. It may round the steps up. */
enum status timing_run_gapless(struct job *job, uint64_t *steps, struct window *window);

/* After a warm-up step, tries each of the job's choices and leaves the fastest in job->choice. */
enum status timing_tune(struct job *job);
