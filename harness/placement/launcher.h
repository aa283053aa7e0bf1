/* What the launcher, if there is one, says about this process. */
#pragma once

#include <sched.h>
#include <stdbool.h>

struct launcher {
    const char *name;                       /* NULL if nobody launched us */
    int rank, size, local_rank, local_size; /* -1 where it does not say */
};

/* Launchers nest (torchrun in srun, mpirun in sbatch); this is the innermost. */
struct launcher launcher_detect(void);

/* The CPUs that the job may use: our own, or where mpirun pinned us only by default, mpirun's. */
void launcher_allowed_cpus(cpu_set_t *cpus);
