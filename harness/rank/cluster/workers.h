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

struct crew_lane {
    int position;
    enum lane_state state;
    int link, attached_fd;
    pid_t pid;
    double since; /* when it last moved on */
    struct order order;
    struct reply reply;
};

struct crew_worker {
    int first_position;
    pid_t pid;
    bool ended;
    int wait_status;
};

/* What stays the same for the whole run. */
struct crew_base {
    int rank, listener;
    const char *directory;
    const struct discovery *discovery;
    const struct options *options;
};

struct crew {
    const struct crew_base *base;
    const struct measurement *like; /* gives the layout and the mode */
    char mps_pipes[PATH_MAX];
    int generation; /* tells a late worker of an earlier crew from ours */
    int started;    /* lanes before this position have opened their devices */
    int lane_count, worker_count;
    struct crew_lane *lanes;
    struct crew_worker *workers;
};

void crew_open(struct crew *crew, const struct crew_base *base, const struct measurement *like,
               int generation);
/* Starts this rank's share of the workers for the positions from crew->started up to `end`. */
void crew_spawn(struct crew *crew, int end);
/* Sends lane->order, now or as soon as the lane connects. */
void crew_send(struct crew_lane *lane);
/* Takes what the lanes have sent, waiting up to `seconds` for the first of it. */
void crew_listen(struct crew *crew, double seconds);
/* Closes the links and waits for the workers. With `orderly`, fails if one did not end well. */
enum status crew_close(struct crew *crew, bool orderly);

/* The UUIDs of a node's GPUs, the first `own` lanes' first. Returns how many there are. */
int crew_device_list(const struct layout *layout, const struct lane *on_node,
                     const int *own_positions, int own, char *out, size_t size);
