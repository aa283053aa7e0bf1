/* One rank's lanes and worker processes, for one mode. Nothing here is collective. */
#pragma once

#include "rank/plan/plan.h"
#include "shared/protocol/link.h"

enum lane_state {
    LANE_IDLE,
    LANE_WORKING,
    LANE_ASKING, /* its reply is a request */
    LANE_DONE,
    LANE_FAILED,  /* it said so */
    LANE_CRASHED, /* its own thread faulted */
    LANE_LOST,    /* its process is gone */
};

struct lane_link {
    int position;
    enum lane_state state;
    int link, attached_fd;
    pid_t pid;
    double since; /* when it last moved on */
    struct order order;
    struct reply reply;
};

struct worker_process {
    int first_position;
    pid_t pid;
    bool ended;
    int wait_status;
};

/* What stays the same for the whole run. */
struct worker_settings {
    int rank, listener;
    const char *directory;
    const struct discovery *discovery;
    const struct options *options;
};

struct workers {
    const struct worker_settings *base;
    const struct measurement *like; /* gives the layout and the mode */
    char mps_pipes[PATH_MAX];
    int generation; /* so that a late worker of an earlier set is not taken for ours */
    int started;    /* lanes before this position have opened their devices */
    int lane_count, worker_count;
    struct lane_link *lanes;
    struct worker_process *processes;
};

void workers_open(struct workers *workers, const struct worker_settings *base,
                  const struct measurement *like, int generation);
/* Starts this rank's share of the workers for the positions from workers->started up to `end`. */
void workers_spawn(struct workers *workers, int end);
/* Sends lane->order, now or as soon as the lane connects. */
void workers_send(struct lane_link *lane);
/* Takes what the lanes have sent, waiting up to `seconds` for the first of it. */
void workers_listen(struct workers *workers, double seconds);
bool workers_lane_is_stopped(const struct workers *workers, const struct lane_link *lane);

/* How a lane's process ended. Empty while it runs, and if another rank started it. */
struct worker_ending {
    char text[80];
    struct failure failure;
};

struct worker_ending workers_ending(const struct workers *workers, const struct lane_link *lane);

struct failed_worker {
    int position; /* of its first lane */
    struct failure failure;
};

/* Closes the links and waits for the workers. With `orderly`, fails if one did not end well, and
 * says which. */
enum status workers_close(struct workers *workers, bool orderly, struct failed_worker *failed);

/* The UUIDs of a node's GPUs, the first `own` lanes' first. Returns how many there are. */
int workers_device_list(const struct layout *layout, const struct lane *on_node,
                        const int *own_positions, int own, char *out, size_t size);
/* Points the lane's process, which sees that many GPUs, at the daemon, and sets its limits. */
void workers_join_mps(const struct measurement *measurement, const struct options *options,
                      const struct lane *lane, const char *pipes, int devices,
                      struct environment *environment);
