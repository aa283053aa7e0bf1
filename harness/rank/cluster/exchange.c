#include "rank/cluster/exchange.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "rank/cluster/watchdog.h"
#include "shared/base/clock.h"
#include "shared/base/text.h"

#define MEETING_SECONDS 0.25

enum {
    SOME_WORKING = 1,
    SOME_FAILED = 2,
    SOME_WANT_ID = 4,
    SOME_WANT_COLLECTIVE = 8,
    SOME_WANT_SUM = 16,
    SOME_DONE = 32
};

/* This rank's lanes are in order of position, so those in use come first. */
static int own_lanes(const struct exchange *x)
{
    int count = 0;
    while (count < x->workers->lane_count &&
           x->workers->lanes[count].position < x->measurement->lanes)
        count++;
    return count;
}

static unsigned request_flag(enum reply_kind kind)
{
    if (kind == REPLY_WANT_ID)
        return SOME_WANT_ID;
    return kind == REPLY_WANT_SUM ? SOME_WANT_SUM : SOME_WANT_COLLECTIVE;
}

/* How this rank's lanes stand. One that has been silent for longer than allowed has failed. */
static unsigned lane_flags(const struct exchange *x, double allowed_seconds)
{
    unsigned flags = 0;
    for (int i = 0; i < own_lanes(x); i++) {
        struct lane_link *lane = &x->workers->lanes[i];
        if (lane->state == LANE_ASKING && lane->reply.kind == REPLY_ALIVE)
            lane->state = LANE_WORKING;
        if (lane->state == LANE_ASKING && lane->reply.kind == REPLY_WANT_SUM)
            host_sums_map(&x->host->sums, i, lane);
        if (lane->state == LANE_WORKING)
            flags |= clock_seconds() - lane->since > allowed_seconds ? SOME_FAILED : SOME_WORKING;
        else if (lane->state == LANE_ASKING)
            flags |= request_flag(lane->reply.kind);
        else if (lane->state >= LANE_FAILED)
            flags |= SOME_FAILED;
    }
    return flags;
}

static struct member member_of(const struct exchange *x, const struct lane_link *lane)
{
    return measurement_member(x->measurement, lane->position);
}

static void pass_ids(const struct exchange *x, struct lane_link *const *lanes, int count)
{
    const size_t groups = x->measurement->grouping ? (size_t)x->measurement->grouping->count : 1;
    struct comm_id *ids = allocate(groups, sizeof *ids);
    for (int i = 0; i < count; i++)
        if (member_of(x, lanes[i]).rank == 0)
            ids[member_of(x, lanes[i]).group] = lanes[i]->reply.id;
    cluster_merge(x->cluster, ids, groups * sizeof *ids);
    for (int i = 0; i < count; i++)
        lanes[i]->order.id = ids[member_of(x, lanes[i]).group];
    free(ids);
}

static void serve(const struct exchange *x, unsigned wanted, double seconds)
{
    struct lane_link *lanes[GPUS_MAX];
    int count = 0;
    for (int i = 0; i < own_lanes(x); i++)
        if (x->workers->lanes[i].state == LANE_ASKING)
            lanes[count++] = &x->workers->lanes[i];
    if (wanted & SOME_WANT_ID) {
        pass_ids(x, lanes, count);
    } else if (x->host) {
        const struct member first = count ? member_of(x, lanes[0]) : (struct member){.group = -1};
        if (x->host->ranks == MPI_COMM_NULL)
            MPI_Comm_split(MPI_COMM_WORLD, first.group + 1, first.rank, &x->host->ranks);
        watchdog_expect(seconds + x->cluster->patience_seconds);
        if (count > 0)
            host_collective(x->host->ranks, x->measurement, lanes, count);
    }
    for (int i = 0; i < count; i++)
        workers_send(lanes[i]);
}

static bool takes_order(const struct exchange *x, const struct lane_link *lane, enum phase phase)
{
    if (lane->position >= x->measurement->lanes)
        return false;
    if (phase == PHASE_START)
        return lane->position >= x->workers->started;
    return phase == PHASE_PREPARE || phase == PHASE_SHUTDOWN || member_of(x, lane).group >= 0;
}

static void send_order(const struct exchange *x, const struct order *order)
{
    for (int i = 0; i < x->workers->lane_count; i++) {
        struct lane_link *lane = &x->workers->lanes[i];
        const struct lane *where = &x->measurement->layout->lanes[lane->position];
        if (!takes_order(x, lane, order->phase)) {
            lane->reply.figures = (struct figures){0};
            lane->state = lane->state < LANE_FAILED ? LANE_IDLE : lane->state;
            continue;
        }
        lane->order = *order;
        if (order->phase == PHASE_PREPARE)
            lane->order.task = measurement_task(x->measurement, lane->position);
        if (order->phase == PHASE_START) {
            struct lane_setup *setup = &lane->order.setup;
            *setup = (struct lane_setup){.numa_node = -1, .threads = where->place.threads};
            TEXT_SET(setup->uuid, "%s", where->place.gpu.uuid);
            setup->monitored =
                where->place.visible_count && x->workers->base->discovery->survey.count > 0;
            if (where->node.real) {
                setup->cpus = where->place.cpus;
                setup->numa_node = where->place.numa_node;
            }
        }
        workers_send(lane);
    }
}

/* Until this rank's lanes have all stopped working, one has failed, or the time has come. */
static unsigned await_lanes(const struct exchange *x, double allowed_seconds, double until)
{
    unsigned own = 0;
    do {
        /* Listen before judging, since this process may have been suspended. */
        workers_listen(x->workers, own ? until - clock_seconds() : 0);
        own = lane_flags(x, allowed_seconds);
    } while (own & SOME_WORKING && !(own & SOME_FAILED) && clock_seconds() < until);
    return own;
}

/* Lanes ask for several sums in each step, so the ranks that have lanes serve them among
 * themselves. They return to the others well before those would give up on them. */
static unsigned serve_sums(const struct exchange *x, double allowed_seconds)
{
    const double until = clock_seconds() + x->workers->base->options->timeout_seconds / 2;
    const int count = own_lanes(x);
    if (x->host->ranks == MPI_COMM_NULL)
        MPI_Comm_split(MPI_COMM_WORLD, count > 0, 0, &x->host->ranks);
    while (count > 0) {
        watchdog_expect(x->cluster->patience_seconds);
        const unsigned own = await_lanes(x, allowed_seconds, until);
        const unsigned all = host_sums_meet(x->host->ranks, own ? own : SOME_DONE);
        if (all == SOME_WANT_SUM)
            host_sums_add(&x->host->sums, x->host->ranks, x->workers->lanes, count);
        else if (all == (SOME_WANT_SUM | SOME_DONE))
            return SOME_FAILED;
        else
            return all & SOME_WANT_SUM ? own | SOME_WORKING : own;
    }
    return 0;
}

bool exchange_order(const struct exchange *x, const struct order *order)
{
    const double seconds = order->seconds;
    const double allowed = seconds + x->workers->base->options->timeout_seconds;
    if (order->phase == PHASE_MEASURE)
        cluster_barrier(x->cluster); /* ranks wake from their sleep milliseconds apart */
    const double start = clock_seconds();
    const bool sums = x->host &&
                      workload_at(x->measurement->workload)->teamwork == WORKS_AND_SUMS &&
                      x->measurement->transport == TRANSPORT_MPI;
    /* Ranks sleep until the lanes are due, unless the lanes will need them at once. */
    const bool prompt = order->phase == PHASE_SAVE || measurement_runs_in_ranks(x->measurement);
    double due = start + (prompt ? 0 : seconds);
    watchdog_expect(seconds + x->cluster->patience_seconds);
    send_order(x, order);
    if (order->phase == PHASE_RELEASE)
        host_collective_release();

    for (;;) {
        double meeting = fmax(clock_seconds(), fmin(due, clock_seconds() + 1)) + MEETING_SECONDS;
        const unsigned own = sums ? serve_sums(x, allowed) : await_lanes(x, allowed, meeting);

        /* A rank that is not in a host collective waits for those that are. */
        unsigned all = cluster_combine(x->cluster, own, due);
        if (all & SOME_FAILED)
            return false;
        if (all & SOME_WORKING)
            continue;
        if (!all)
            break;
        serve(x, all, seconds);
        due = clock_seconds() + (own ? 0 : seconds);
    }
    /* The window opens at the barrier, not when a lane gets round to it. In a collective
     * the lanes, or the ranks, have met again since. */
    for (int i = 0; i < own_lanes(x) && !measurement_is_collective(x->measurement); i++)
        x->workers->lanes[i].reply.figures.window.start = start;
    return true;
}

void exchange_figures(const struct exchange *x, struct figures *all)
{
    const size_t bytes = (size_t)x->measurement->lanes * sizeof *all;
    memset(all, 0, bytes);
    for (int i = 0; i < own_lanes(x); i++)
        all[x->workers->lanes[i].position] = x->workers->lanes[i].reply.figures;
    cluster_merge(x->cluster, all, bytes);
}

struct latencies exchange_latencies(const struct exchange *x)
{
    struct latencies longest = {0};
    for (int i = 0; i < own_lanes(x); i++)
        for (int step = 0; step < LATENCIES_MAX; step++)
            longest.seconds[step] =
                fmaxf(longest.seconds[step], x->workers->lanes[i].reply.latencies.seconds[step]);
    MPI_Allreduce(MPI_IN_PLACE, longest.seconds, LATENCIES_MAX, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
    return longest;
}

struct fault exchange_blame(const struct exchange *x, enum phase phase)
{
    const int count = x->measurement->lanes;
    struct lane_status *all = allocate((size_t)count, sizeof *all);
    /* Lanes that are about to fail in the same way should be named too. */
    for (double end = clock_seconds() + MEETING_SECONDS;
         lane_flags(x, INFINITY) & SOME_WORKING && clock_seconds() < end;)
        workers_listen(x->workers, end - clock_seconds());
    for (int i = 0; i < own_lanes(x); i++) {
        const struct lane_link *lane = &x->workers->lanes[i];
        struct lane_status *own = &all[lane->position];
        own->state = lane->state;
        own->silent_seconds = clock_seconds() - lane->since;
        own->arrived = lane->reply.kind == REPLY_ALIVE && lane->reply.arrived;
        own->stopped = workers_lane_is_stopped(x->workers, lane);
        own->ending = workers_ending(x->workers, lane);
        if (lane->state >= LANE_DONE) {
            own->status = lane->reply.status;
            own->failure = lane->reply.failure;
            own->signal = lane->reply.signal;
            TEXT_SET(own->text, "%s", lane->reply.text);
        }
    }
    cluster_merge(x->cluster, all, (size_t)count * sizeof *all);
    struct fault fault = blame(x->measurement, phase, all, count);
    free(all);
    return fault;
}
