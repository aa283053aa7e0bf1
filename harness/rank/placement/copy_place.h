/* Where one copy of a user's program runs, and how it is told. For exec, and for run with a
 * command. */
#pragma once

#include "rank/placement/placement.h"
#include "shared/base/process.h"
#include "shared/machine/visible.h"

/* Starts as zeros. */
struct copy_place {
    int places;
    cpu_set_t cpus; /* empty leaves its affinity as it is */
    int numa_node;
    char gpus[VISIBLE_TEXT_MAX], nics[1024]; /* with commas between them */
};

/* Gives the copy the place's GPU and NIC, and with `binds`, its CPUs and memory. */
void copy_place_add(struct copy_place *copy, const struct place *place, bool binds);
void copy_place_add_gpu(struct copy_place *copy, const char *uuid);
/* The numbers are among the copies of its node. */
void copy_place_export(const struct copy_place *copy, int local_rank, int local_size,
                       struct environment *environment);
