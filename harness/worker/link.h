/* The link between a lane and its rank. The rank gives an order; the lane may make requests while
 * it works, and ends with one reply that is done or failed. Both sides are of one build. */
#pragma once

#include <sched.h>

#include "backend/comm.h"
#include "workloads/catalog.h"

/* In the run directory: a rank's socket, and the file that every worker holds a shared lock on. */
#define LINK_SOCKET_FORMAT "%s/rank-%d"
#define WORKERS_LOCK_FORMAT "%s/workers"

/* A worker whose link has closed gets this long to finish what it has queued, and then to exit. */
enum { WORKER_DRAIN_SECONDS = 2, WORKER_EXIT_SECONDS = 30 };

/* The orders, which are also the phases that a fault is reported in. */
enum phase {
    PHASE_START,    /* open the device */
    PHASE_PREPARE,  /* allocate and fill */
    PHASE_CONNECT,  /* make the communicator and use it once */
    PHASE_TUNE,     /* the first lane, alone, tries the workload's choices */
    PHASE_WARM_UP,  /* steps */
    PHASE_POISON,   /* overwrite the output with NaN */
    PHASE_MEASURE,  /* steps */
    PHASE_VALIDATE, /* check what they wrote */
    PHASE_RELEASE,
    PHASE_SHUTDOWN,
    PHASE_COUNT
};

struct lane_setup {
    char uuid[UUID_MAX];
    cpu_set_t cpus; /* empty: stay put */
    int numa_node, threads;
};

/* When a window began and ended on the node's clock, and its length on the device's. */
struct window {
    double start, end, device_seconds;
};

struct order {
    enum phase phase;
    struct lane_setup setup; /* PHASE_START */
    struct task task;        /* PHASE_PREPARE */
    uint64_t steps;          /* PHASE_WARM_UP, PHASE_MEASURE */
    int choice;              /* the same two */
    struct comm_id id;       /* answers REPLY_WANT_ID */
    struct window window;    /* answers REPLY_WANT_ALLREDUCE */
};

enum reply_kind {
    REPLY_HELLO,
    REPLY_DONE,
    REPLY_FAILED,
    REPLY_CRASHED,        /* sent from the signal handler of the thread that faulted */
    REPLY_WANT_ID,        /* every lane gets the first lane's id */
    REPLY_WANT_ALLREDUCE, /* the ranks sum the attached memory, `steps` times over */
};

struct reply {
    enum reply_kind kind;
    enum status status;            /* done may also be STATUS_WRONG */
    int position, generation, pid; /* REPLY_HELLO */
    int signal;
    enum mps_state mps;
    int choice;
    double work; /* in one step */
    struct window window;
    uint64_t steps;
    struct slots slots;
    struct comm_id id;
    char text[400];
};
