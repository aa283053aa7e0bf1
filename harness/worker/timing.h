/* The timed loop. */
#pragma once

#include <stdatomic.h>

#include "worker/job.h"
#include "worker/link.h"

/* Once set, loops queue no more work. */
extern atomic_bool timing_cancelled;

/* A step is one operation on each stream. Returns when the device has finished them all. */
enum status timing_run(struct job *job, uint64_t steps, struct window *window);

/* The same from a graph, for a job of one stream, so that the host's launch gaps stay out. It may
 * round the steps up. */
enum status timing_run_gapless(struct job *job, uint64_t *steps, struct window *window);

/* After a warm-up step, tries each of the job's choices and leaves the fastest in job->choice. */
enum status timing_tune(struct job *job);
