/* How a command that works on all ranks begins: with or without a launcher, it ends up as one rank
 * of an MPI job, holding rank 0's options. */
#pragma once

#include "cli/commands.h"
#include "cluster/setup.h"

struct job_start {
    struct arguments arguments;
    struct cluster cluster;
    struct setup setup; /* may hold a discovery already */
    bool joined;
};

/* Without a launcher it may replace this process with mpirun. If the user asked for help, it has
 * been given and options.help is set. */
enum status start_job(const struct invocation *invocation, struct job_start *start);
/* Says why the command failed unless that has been said, and gives this rank's exit status. */
enum status finish_job(struct job_start *start, enum status status, bool already_said);
