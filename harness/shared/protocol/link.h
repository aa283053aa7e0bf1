/* The link between a lane and its rank. The rank gives an order; the lane may make requests while
 * it works, and ends with one reply that is done or failed. Both sides are of one build. */
#pragma once

#include <limits.h>
#include <sched.h>

#include "shared/base/failure.h"
#include "shared/base/names.h"
#include "shared/gpt2/token_layout.h"
#include "shared/machine/probe.h"
#include "shared/protocol/bit_errors.h"
#include "shared/protocol/handles.h"
#include "shared/protocol/workload.h"

/* In the run directory: a rank's socket, and the file that every worker holds a shared lock on. */
#define LINK_SOCKET_FORMAT "%s/rank-%d"
#define WORKERS_LOCK_FORMAT "%s/workers"

/* A worker whose link has closed gets this long to finish what it has queued, and then to exit. */
enum { WORKER_DRAIN_SECONDS = 2, WORKER_EXIT_SECONDS = 30 };

/* The worst that NVML showed: the lowest clocks, the highest power and temperature. 0 is unknown.
 */
struct telemetry {
    unsigned samples, sm_megahertz, memory_megahertz, milliwatts, celsius;
    unsigned long long throttles; /* NVML's bits */
};

static inline void telemetry_merge(struct telemetry *worst, struct telemetry now)
{
    if (!now.samples)
        return;
    if (!worst->samples || now.sm_megahertz < worst->sm_megahertz)
        worst->sm_megahertz = now.sm_megahertz;
    if (!worst->samples || now.memory_megahertz < worst->memory_megahertz)
        worst->memory_megahertz = now.memory_megahertz;
    worst->milliwatts = now.milliwatts > worst->milliwatts ? now.milliwatts : worst->milliwatts;
    worst->celsius = now.celsius > worst->celsius ? now.celsius : worst->celsius;
    worst->throttles |= now.throttles;
    worst->samples += now.samples;
}

/* Where lanes take turns, only the one at `local_index` of each node carries out an order. */
struct turn {
    bool taken;
    int local_index, peer;
};

struct lane_setup {
    bool monitored; /* NVML is known to work */
    char uuid[UUID_MAX];
    cpu_set_t cpus; /* empty: stay put */
    int numa_node, threads;
};

/* When a window began and ended on the node's clock, and its length on the device's. */
struct window {
    double start, end, device_seconds;
};

enum { LATENCIES_MAX = 128 };
struct latencies {
    float seconds[LATENCIES_MAX];
};

/* From one slot to the next, in the memory that a lane shares with its rank. The inputs come
 * first and then, unless it is in place, the outputs. */
struct staging {
    uint64_t input_stride_bytes, output_stride_bytes;
};

/* How NCCL reaches other nodes. With neither flag, the lane talks only to its own node. */
struct network {
    char name[22];             /* "IB", "Socket", or a plugin's; "" if unknown */
    bool direct, through_host; /* GPUDirect RDMA was used; or was not */
    uint64_t ports;            /* that NCCL took, as ports_named_in gives them */

    /* The path of its latest communicator; only under NETWORK_WATCH_PATH. */
    bool sends, receives;   /* over the network */
    uint64_t devices;       /* a bit for each of NCCL's network devices that it uses */
    uint64_t ports_on_path; /* those devices' ports */
};
#define NETWORK_WATCH_VARIABLE "GPUBENCH_WATCH_NETWORK"
#define NETWORK_WATCH_PATH "path" /* its value for a process of one lane whose path is wanted */

/* Of the global batch, up to the first step that went wrong. */
struct step_losses {
    int count;
    float values[STEPS_KEPT];
};

/* Floats in the memory that a lane shares with its rank. */
struct float_range {
    uint64_t offset, count;
};

/* The end of a text that is to be continued. */
struct recent_tokens {
    int count;
    int32_t tokens[1024];
};

struct order {
    enum phase phase;
    struct lane_setup setup; /* PHASE_START */
    struct task task;        /* PHASE_PREPARE */
    uint64_t steps;          /* PHASE_WARM_UP, PHASE_MEASURE */
    int choice;              /* the same two */
    int part;       /* the same two: 0 for whole steps, or the workload's part to run alone */
    double seconds; /* that they should take */
    bool of_inputs; /* PHASE_VALIDATE: check an exact task's inputs instead of its output */
    struct turn turn;
    struct comm_id id;          /* answers REPLY_WANT_ID */
    struct window window;       /* answers REPLY_WANT_COLLECTIVE; its end, REPLY_WANT_SUM too */
    struct latencies latencies; /* the same, in PHASE_LATENCY */
    struct token_layout layout; /* PHASE_OPEN_DATA, PHASE_EVALUATE */
    union {
        char path[PATH_MAX];
        struct recent_tokens recent; /* PHASE_PREDICT */
    };
};

/* What a lane has to show for an order. */
struct figures {
    struct window window;
    double work; /* in all its steps; 0 if it was not the lane's turn */
    int choice;
    bool wrong, staged;
    uint64_t wrong_elements;
    struct network network;
    uint64_t device_bytes, host_bytes;
    struct telemetry telemetry;
    struct sums sums; /* PHASE_VALIDATE */
    double loss_sum;  /* PHASE_EVALUATE */
    int next_token;   /* PHASE_PREDICT, from the first lane */
    bool unsaved;     /* PHASE_SAVE; the text says why */
};

enum reply_kind {
    REPLY_HELLO,
    REPLY_DONE,
    REPLY_FAILED,
    REPLY_CRASHED,         /* sent from the signal handler of the thread that faulted */
    REPLY_WANT_ID,         /* every lane gets the id of its group's first */
    REPLY_WANT_COLLECTIVE, /* the ranks take the order's steps on the attached memory */
    REPLY_WANT_SUM,        /* they sum a range of it; the lane works on until it needs the answer */
    REPLY_ALIVE,           /* the lane is getting on with a long order; there is no answer */
};

struct reply {
    enum reply_kind kind;
    enum status status;            /* done may also be STATUS_WRONG */
    int position, generation, pid; /* REPLY_HELLO */
    int signal;
    enum mps_state mps;
    struct figures figures;
    struct latencies latencies;
    struct staging staging;
    struct float_range sum;
    bool arrived; /* REPLY_ALIVE: it now waits for the others in NCCL */
    struct step_losses losses;
    struct bit_errors bit_errors;
    struct comm_id id;
    struct failure failure; /* unless the status is STATUS_OK */
    char text[400];
};
