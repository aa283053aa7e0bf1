#include "rank/cluster/workers.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "shared/base/clock.h"
#include "shared/base/files.h"
#include "shared/base/socket.h"
#include "shared/base/text.h"

#define HELLO_SECONDS 1.0 /* a worker greets as soon as it has connected */
#define EXIT_SECONDS 0.5  /* a worker's link closes a little before its process ends */

void workers_open(struct workers *workers, const struct worker_settings *base,
                  const struct measurement *like, int generation)
{
    *workers = (struct workers){.base = base, .like = like, .generation = generation};
    for (int i = 0; i < like->layout->count; i++) {
        if (like->layout->lanes[i].place.owner != base->rank)
            continue;
        workers->lanes =
            reallocate(workers->lanes, (size_t)workers->lane_count + 1, sizeof *workers->lanes);
        workers->lanes[workers->lane_count++] =
            (struct lane_link){.position = i, .link = -1, .attached_fd = -1};
    }
    workers->processes = allocate((size_t)workers->lane_count, sizeof *workers->processes);
}

void workers_send(struct lane_link *lane)
{
    if (lane->state >= LANE_FAILED)
        return;
    lane->state = LANE_WORKING;
    lane->since = clock_seconds();
    file_close(&lane->attached_fd);
    if (lane->link >= 0) /* if the lane has died, listening will show it */
        socket_send(lane->link, &lane->order, sizeof lane->order, -1);
}

static void accept_lane(struct workers *workers)
{
    struct reply hello;
    int link = accept4(workers->base->listener, NULL, NULL, SOCK_CLOEXEC);
    if (link >= 0 && socket_ready(link, HELLO_SECONDS) &&
        socket_receive(link, &hello, sizeof hello, NULL) &&
        hello.generation == workers->generation) {
        for (struct lane_link *lane = workers->lanes; lane < workers->lanes + workers->lane_count;
             lane++) {
            if (lane->position == hello.position && lane->link < 0) {
                lane->link = link;
                lane->pid = hello.pid;
                if (lane->state == LANE_WORKING)
                    workers_send(lane);
                return;
            }
        }
    }
    file_close(&link);
}

/* The lane's process, if it is our child. */
static struct worker_process *worker_of(const struct workers *workers, const struct lane_link *lane)
{
    for (struct worker_process *w = workers->processes;
         w < workers->processes + workers->worker_count; w++)
        if (w->first_position == lane->position || w->pid == lane->pid)
            return w;
    return NULL;
}

bool workers_lane_is_stopped(const struct workers *workers, const struct lane_link *lane)
{
    const struct worker_process *worker = worker_of(workers, lane); /* it may not have connected */
    return process_is_stopped(worker ? worker->pid : lane->pid);
}

static bool has_ended(struct worker_process *worker, double seconds)
{
    if (worker && !worker->ended)
        worker->ended = process_wait(worker->pid, seconds, &worker->wait_status);
    return worker && worker->ended;
}

static struct failure failure_of_end(int wait_status, bool timed_out)
{
    return (struct failure){.cause = process_was_signalled(wait_status, timed_out) ? CAUSE_SIGNALLED
                                                                                   : CAUSE_CRASH};
}

struct worker_ending workers_ending(const struct workers *workers, const struct lane_link *lane)
{
    struct worker_process *worker = worker_of(workers, lane);
    struct worker_ending ending = {0};
    /* Nobody listens to an idle lane, so look whether its link has hung up. */
    struct pollfd link = {.fd = lane->link};
    if ((lane->state == LANE_LOST || poll(&link, 1, 0) > 0) && has_ended(worker, EXIT_SECONDS)) {
        process_describe_end(worker->wait_status, ending.text, sizeof ending.text);
        ending.failure = failure_of_end(worker->wait_status, false);
    }
    return ending;
}

static void receive(struct lane_link *lane)
{
    lane->since = clock_seconds();
    file_close(&lane->attached_fd);
    if (!socket_receive(lane->link, &lane->reply, sizeof lane->reply, &lane->attached_fd))
        lane->state = LANE_LOST;
    else if (lane->reply.kind == REPLY_DONE)
        lane->state = LANE_DONE;
    else if (lane->reply.kind == REPLY_FAILED)
        lane->state = LANE_FAILED;
    else if (lane->reply.kind == REPLY_CRASHED)
        lane->state = LANE_CRASHED;
    else
        lane->state = LANE_ASKING;
}

void workers_listen(struct workers *workers, double seconds)
{
    const int count = workers->lane_count;
    struct pollfd watched[count + 1];
    for (int i = 0; i < count; i++) {
        const struct lane_link *lane = &workers->lanes[i];
        bool live = lane->state > LANE_IDLE && lane->state < LANE_FAILED;
        watched[i] = (struct pollfd){.fd = live ? lane->link : -1, .events = POLLIN};
    }
    watched[count] = (struct pollfd){.fd = workers->base->listener, .events = POLLIN};
    const struct timespec span = clock_span(seconds);
    if (ppoll(watched, (nfds_t)count + 1, &span, NULL) < 0)
        return;

    for (int i = 0; i < count; i++) {
        struct lane_link *lane = &workers->lanes[i];
        if (watched[i].revents)
            receive(lane);
        else if (lane->state == LANE_WORKING && lane->link < 0 && !watched[count].revents &&
                 has_ended(worker_of(workers, lane), 0))
            lane->state = LANE_LOST;
    }
    if (watched[count].revents)
        accept_lane(workers);
}

enum status workers_close(struct workers *workers, bool orderly, struct failed_worker *failed)
{
    for (int i = 0; i < workers->lane_count; i++) {
        file_close(&workers->lanes[i].link);
        file_close(&workers->lanes[i].attached_fd);
    }
    enum status status = STATUS_OK;
    double deadline =
        clock_seconds() +
        (orderly ? fmin(WORKER_EXIT_SECONDS, workers->base->options->timeout_seconds) : 0) +
        WORKER_DRAIN_SECONDS + 0.5;
    for (struct worker_process *w = workers->processes;
         w < workers->processes + workers->worker_count; w++) {
        char who[256], how[80] = "hung";
        const bool hung =
            !w->ended && !process_end(w->pid, deadline - clock_seconds(), &w->wait_status);
        const struct failure failure = failure_of_end(w->wait_status, hung);
        if (!hung || failure.cause == CAUSE_SIGNALLED)
            process_describe_end(w->wait_status, how, sizeof how);
        lane_describe(&workers->like->layout->lanes[w->first_position], who, sizeof who);
        if (orderly && w->wait_status != 0) {
            status = FAIL(STATUS_FAULT, "%s: the worker %s in shutdown", who, how);
            *failed = (struct failed_worker){.position = w->first_position, .failure = failure};
        }
    }
    free(workers->lanes);
    free(workers->processes);
    *workers = (struct workers){0};
    return status;
}
