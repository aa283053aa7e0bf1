/* What the launcher, if there is one, says about this process. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <sys/types.h>

#include "shared/base/process.h"

struct launcher {
    const char *name;                       /* NULL if nobody launched us */
    int rank, size, local_rank, local_size; /* -1 where it does not say */
    pid_t pid;                              /* of its process on this node */
};

/* Launchers nest (torchrun in srun, mpirun in sbatch); this is the innermost. */
struct launcher launcher_detect(void);

/* Takes the launcher's variables out, if there is one. A program that found them would take itself
 * for a rank of our job, and its MPI_Init would fail or hang. */
void launcher_leave_job(struct environment *environment);

/* True if another rank on this node is seen to have another value. It looks at the launcher's
 * children as they are at this moment, so it may miss one. */
bool launcher_ranks_differ(const struct launcher *launcher, const char *variable);

/* The CPUs that the job may use: our own, or where mpirun pinned us only by default, mpirun's. */
void launcher_allowed_cpus(cpu_set_t *cpus);

/* Open MPI's mpirun waits for ever for a host that is frozen. If it started this process and is
 * still there after so long, it is killed. This returns at once. */
void launcher_end_after(int seconds);
