/* The rank's side of a training run. Lanes get a chunk of steps at a time; between chunks the
 * replicas are checked, checkpoints are saved and signals are heeded. */
#pragma once

#include <signal.h>

#include "rank/commands/train/history.h"
#include "rank/launch/runner.h"

/* The signal that asks this process to save and stop, or 0. */
extern volatile sig_atomic_t loop_stop_signal;

/* Collective. Faults end the runner's one result. Fails only if the last checkpoint could not be
 * saved or the workers could not be what the mode says, and has then said so. The lock is the
 * checkpoint folder's, on rank 0. */
enum status loop_train(struct runner *runner, struct history *history, int *lock_fd);
