#include "rank/cluster/workers.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "shared/base/clock.h"
#include "shared/base/files.h"
#include "shared/base/socket.h"
#include "shared/base/text.h"

#define HELLO_SECONDS 1.0    /* a worker greets as soon as it has connected */
#define OBITUARY_SECONDS 0.5 /* from a link's end to its process's */

void crew_open(struct crew *crew, const struct crew_base *base, const struct measurement *like,
               int generation)
{
    *crew = (struct crew){.base = base, .like = like, .generation = generation};
    for (int i = 0; i < like->layout->count; i++) {
        if (like->layout->lanes[i].place.owner != base->rank)
            continue;
        crew->lanes = reallocate(crew->lanes, (size_t)crew->lane_count + 1, sizeof *crew->lanes);
        crew->lanes[crew->lane_count++] =
            (struct crew_lane){.position = i, .link = -1, .attached_fd = -1};
    }
    crew->workers = allocate((size_t)crew->lane_count, sizeof *crew->workers);
}

void crew_send(struct crew_lane *lane)
{
    if (lane->state >= LANE_FAILED)
        return;
    lane->state = LANE_WORKING;
    lane->since = clock_seconds();
    file_close(&lane->attached_fd);
    if (lane->link >= 0) /* if the lane has died, listening will show it */
        socket_send(lane->link, &lane->order, sizeof lane->order, -1);
}

static void accept_lane(struct crew *crew)
{
    struct reply hello;
    int link = accept4(crew->base->listener, NULL, NULL, SOCK_CLOEXEC);
    if (link >= 0 && socket_ready(link, HELLO_SECONDS) &&
        socket_receive(link, &hello, sizeof hello, NULL) && hello.generation == crew->generation) {
        for (struct crew_lane *lane = crew->lanes; lane < crew->lanes + crew->lane_count; lane++) {
            if (lane->position == hello.position && lane->link < 0) {
                lane->link = link;
                lane->pid = hello.pid;
                if (lane->state == LANE_WORKING)
                    crew_send(lane);
                return;
            }
        }
    }
    file_close(&link);
}

/* The lane's process, if it is our child. */
static struct crew_worker *worker_of(const struct crew *crew, const struct crew_lane *lane)
{
    for (struct crew_worker *w = crew->workers; w < crew->workers + crew->worker_count; w++)
        if (w->first_position == lane->position || w->pid == lane->pid)
            return w;
    return NULL;
}

static bool has_ended(struct crew_worker *worker, double seconds)
{
    if (worker && !worker->ended)
        worker->ended = process_wait(worker->pid, seconds, &worker->wait_status);
    return worker && worker->ended;
}

static void lose(const struct crew *crew, struct crew_lane *lane)
{
    struct crew_worker *worker = worker_of(crew, lane);
    lane->state = LANE_LOST;
    lane->reply.text[0] = '\0';
    if (has_ended(worker, OBITUARY_SECONDS))
        process_describe_end(worker->wait_status, lane->reply.text, sizeof lane->reply.text);
}

static void receive(const struct crew *crew, struct crew_lane *lane)
{
    lane->since = clock_seconds();
    file_close(&lane->attached_fd);
    if (!socket_receive(lane->link, &lane->reply, sizeof lane->reply, &lane->attached_fd))
        lose(crew, lane);
    else if (lane->reply.kind == REPLY_DONE)
        lane->state = LANE_DONE;
    else if (lane->reply.kind == REPLY_FAILED)
        lane->state = LANE_FAILED;
    else if (lane->reply.kind == REPLY_CRASHED)
        lane->state = LANE_CRASHED;
    else
        lane->state = LANE_ASKING;
}

void crew_listen(struct crew *crew, double seconds)
{
    const int count = crew->lane_count;
    struct pollfd watched[count + 1];
    for (int i = 0; i < count; i++) {
        const struct crew_lane *lane = &crew->lanes[i];
        bool live = lane->state > LANE_IDLE && lane->state < LANE_FAILED;
        watched[i] = (struct pollfd){.fd = live ? lane->link : -1, .events = POLLIN};
    }
    watched[count] = (struct pollfd){.fd = crew->base->listener, .events = POLLIN};
    const struct timespec span = clock_span(seconds);
    if (ppoll(watched, (nfds_t)count + 1, &span, NULL) < 0)
        return;

    for (int i = 0; i < count; i++) {
        struct crew_lane *lane = &crew->lanes[i];
        if (watched[i].revents)
            receive(crew, lane);
        else if (lane->state == LANE_WORKING && lane->link < 0 && !watched[count].revents &&
                 has_ended(worker_of(crew, lane), 0))
            lose(crew, lane);
    }
    if (watched[count].revents)
        accept_lane(crew);
}

enum status crew_close(struct crew *crew, bool orderly)
{
    for (int i = 0; i < crew->lane_count; i++) {
        file_close(&crew->lanes[i].link);
        file_close(&crew->lanes[i].attached_fd);
    }
    enum status status = STATUS_OK;
    double deadline =
        clock_seconds() +
        (orderly ? fmin(WORKER_EXIT_SECONDS, crew->base->options->timeout_seconds) : 0) +
        WORKER_DRAIN_SECONDS + 0.5;
    for (struct crew_worker *w = crew->workers; w < crew->workers + crew->worker_count; w++) {
        char who[256], how[80] = "hung";
        if (w->ended || process_end(w->pid, deadline - clock_seconds(), &w->wait_status))
            process_describe_end(w->wait_status, how, sizeof how);
        lane_describe(&crew->like->layout->lanes[w->first_position], who, sizeof who);
        if (orderly && w->wait_status != 0)
            status = FAIL(STATUS_FAULT, "%s: the worker %s in shutdown", who, how);
    }
    free(crew->lanes);
    free(crew->workers);
    *crew = (struct crew){0};
    return status;
}
