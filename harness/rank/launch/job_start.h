/* How a command that works on all ranks begins: with or without a launcher, it ends up as one rank
 * of an MPI job, holding rank 0's options. */
#pragma once

#include "rank/cluster/setup.h"
#include "rank/options/commands.h"

struct job_start {
    char **argv;
    struct arguments arguments;
    struct cluster cluster;
    struct setup setup; /* may hold a discovery already */
    bool joined;
    bool explained; /* the command has itself said why it fails */
    void *context;  /* the command's own */
};

/* Runs `body` unless the user asked for help, says why it failed, and gives this rank's exit
 * status. Without a launcher, `run` may replace this process with mpirun, and `map` joins no job.
 */
enum status with_job(const struct invocation *invocation, enum status (*body)(struct job_start *));

/* First thing in `run`. If it was started by its own mpirun, puts the user's command back as it was
 * typed. */
void job_restore_command(char **argv);

/* The first three are optional, and run on rank 0 before MPI starts, which it may never do. */
struct job_stages {
    /* Settles further options, once the command line and --config are read. */
    enum status (*complete)(struct arguments *arguments);
    /* Refuses options that make no sense together. It must not read or write a file. */
    enum status (*check)(struct job_start *start);
    /* Called once, unless there was a usage error. Takes the status so far, and gives the next. */
    enum status (*prepare)(struct job_start *start, enum status status);
    enum status (*body)(struct job_start *start);
};
enum status with_job_stages(const struct invocation *invocation, const struct job_stages *stages,
                            void *context);
