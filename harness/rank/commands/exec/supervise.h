/* Running the user's command. */
#pragma once

#include <sched.h>

#include "shared/base/process.h"
#include "shared/base/words.h"

/* One process of the command. */
struct copy {
    struct words command;
    struct environment environment;
    cpu_set_t cpus; /* empty leaves its affinity as it is */
    int numa_node;
};

/* Becomes the command. If that fails it says why, and returns the status that a shell would. */
int copy_become(const struct copy *copy);

struct supervision {
    double max_seconds;    /* 0 for no limit */
    int lease_fd;          /* touched now and then, or a cleaner of /tmp would remove it; or -1 */
    const char *mps_pipes; /* of the daemon that the copies use, or NULL */
};

/* Runs the copies as children, which get the signals that we get and die if we do. Returns the wait
 * status of the first that failed, or 0. After max_seconds it ends them with all their descendants,
 * and returns that of an exit with STATUS_FAULT. Under a lease, no descendant outlives the call.
 * `argv` must be the tail of main's. */
int copies_supervise(const struct copy *copies, int count, char **argv, struct supervision how);

/* Dies of the signal in the wait status, if it has one. Otherwise returns its exit status. */
int pass_on_end(int wait_status);
