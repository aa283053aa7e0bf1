#include "lane/worker/lane.h"

#include <stdlib.h>

#include "lane/job/operations.h"
#include "lane/job/request.h"
#include "lane/job/staging.h"
#include "lane/job/timing.h"
#include "lane/worker/network.h"
#include "lane/worker/telemetry.h"
#include "shared/base/cpus.h"
#include "shared/base/socket.h"
#include "shared/base/text.h"

struct communicator {
    int lanes, grouping_key; /* the first so many of the run, or this lane's group of them */
    struct comm *comm;
};

struct lane {
    int link;
    struct device *device;
    struct job job;
    struct pool pool;
    struct monitor monitor;
    /* Making one takes seconds, so they are kept. */
    struct communicator *communicators;
    int communicator_count;
};

static enum status make_communicator(struct lane *lane, struct communicator *made)
{
    const struct task *task = &lane->job.task;
    struct reply question = {.kind = REPLY_WANT_ID};
    struct order answer;
    *made = (struct communicator){
        .lanes = task->lanes, .grouping_key = task->grouping_key, .comm = NULL};
    network_begin_path(lane->link);
    if (task->call.rank == 0)
        TRY(comm_make_id(&question.id));
    TRY(lane_request(lane->link, &question, -1, &answer));
    return comm_create(&answer.id, task->call.rank, task->call.ranks, &made->comm);
}

/* A group's communicator lasts until the next grouping: many would fill the GPU. */
static void forget_other_groups(struct lane *lane, const struct task *task)
{
    for (int i = 0; i < lane->communicator_count && task->grouping_key; i++) {
        struct communicator *kept = &lane->communicators[i];
        if (kept->grouping_key &&
            (kept->grouping_key != task->grouping_key || kept->lanes != task->lanes)) {
            comm_destroy(kept->comm);
            *kept = lane->communicators[--lane->communicator_count];
        }
    }
}

static enum status connect_lanes(struct lane *lane)
{
    struct job *job = &lane->job;
    for (const struct communicator *kept = lane->communicators;
         kept < lane->communicators + lane->communicator_count; kept++)
        if (kept->lanes == job->task.lanes && kept->grouping_key == job->task.grouping_key)
            job->comm = kept->comm;
    if (!job->comm) {
        struct communicator made;
        TRY(make_communicator(lane, &made));
        lane->communicators =
            reallocate(lane->communicators, (size_t)lane->communicator_count + 1, sizeof made);
        lane->communicators[lane->communicator_count++] = made;
        job->comm = made.comm;
    }
    if (job->operations->connect)
        TRY(job->operations->connect(job));
    if (job->operations->handle_order)
        return STATUS_OK;
    TRY(timing_run_once(job)); /* NCCL connects at the first collective */
    return job->task.collective.graph_steps ? timing_record(job) : STATUS_OK;
}

static void close_lane(struct lane *lane)
{
    job_close(&lane->job);
    pool_close(&lane->pool);
    for (int i = 0; i < lane->communicator_count; i++)
        comm_destroy(lane->communicators[i].comm);
    if (lane->device)
        device_close(lane->device);
    lane->communicator_count = 0;
    lane->device = NULL;
}

static enum status run_steps(struct lane *lane, const struct order *order, struct reply *reply)
{
    struct figures *figures = &reply->figures;
    struct job *job = &lane->job;
    uint64_t steps = order->steps;
    enum status status = STATUS_OK;
    job->choice = order->choice < job->choices ? order->choice : 0;
    job->part = order->part;
    job->peer = order->turn.peer;
    job->idle_seconds = 0;
    if (job->task.transport == TRANSPORT_MPI && job->collective_input) {
        struct order answer = {0};
        status = staging_run(lane->link, job, &answer);
        figures->window = answer.window;
        reply->latencies = answer.latencies;
        job->operation_count = timing_operations(job, steps);
    } else if (order->phase == PHASE_ONCE) {
        status = timing_run_once(job);
    } else if (order->phase == PHASE_LATENCY) {
        status = timing_run_each(job, steps, &reply->latencies);
    } else if (order->phase == PHASE_GAPLESS) {
        status = timing_run_gapless(job, &steps, &figures->window);
    } else if (order->phase == PHASE_WARM_UP) {
        status = timing_run(job, steps, &figures->window);
    } else {
        monitor_start(&lane->monitor, order->seconds);
        status = timing_run(job, steps, &figures->window);
        figures->telemetry = monitor_stop(&lane->monitor);
    }
    if (job->idle_seconds > 0)
        figures->window.device_seconds =
            figures->window.end - figures->window.start - job->idle_seconds;
    figures->work = job->work * (double)timing_operations(job, steps);
    return status;
}

static bool has_turn(const struct task *task, struct turn turn)
{
    return !turn.taken || (turn.local_index == task->local_index &&
                           turn.local_index < task->node_gpus && turn.peer < task->node_gpus);
}

static enum status carry_out(struct lane *lane, const struct order *order, struct reply *reply)
{
    struct job *job = &lane->job;
    if (order->phase > PHASE_PREPARE && order->phase < PHASE_RELEASE && !job->operations)
        return FAIL(STATUS_FAULT, "the worker has no task for this rank");
    switch (order->phase) {
    case PHASE_START:
        cpus_bind(&order->setup.cpus, order->setup.numa_node);
        TRY(device_open(order->setup.uuid, order->setup.threads, &lane->device));
        reply->mps = device_mps_state(lane->device);
        if (order->setup.monitored)
            monitor_open(&lane->monitor, order->setup.uuid);
        return STATUS_OK;
    case PHASE_PREPARE:
        forget_other_groups(lane, &order->task);
        if (order->task.sits_out)
            return STATUS_OK;
        return job_open_linked(job, lane->device, &order->task, lane->link, &lane->pool);
    case PHASE_CONNECT:
        return connect_lanes(lane);
    case PHASE_TUNE:
        return job->task.position == 0 ? timing_tune(job) : STATUS_OK;
    case PHASE_POISON:
        return job->operations->handle_order ? job->operations->handle_order(job, order, reply)
                                             : job_poison(job);
    case PHASE_WARM_UP:
    case PHASE_MEASURE:
    case PHASE_GAPLESS:
    case PHASE_LATENCY:
    case PHASE_ONCE:
        return run_steps(lane, order, reply);
    case PHASE_VALIDATE:
        if (job->operations->handle_order)
            return job->operations->handle_order(job, order, reply);
        return order->of_inputs ? job_validate_inputs(job) : job_validate(job);
    case PHASE_OPEN_DATA:
    case PHASE_LOAD_WEIGHTS:
    case PHASE_RESUME:
    case PHASE_SAVE:
    case PHASE_EVALUATE:
    case PHASE_PREDICT:
        return job->operations->handle_order(job, order, reply);
    case PHASE_RELEASE:
        job_close(job);
        return STATUS_OK;
    default:
        close_lane(lane);
        return STATUS_OK;
    }
}

void lane_serve(int link)
{
    struct lane lane = {.link = link};
    struct order order;
    while (socket_receive(link, &order, sizeof order, NULL)) {
        struct reply reply = {0};
        char name[96];
        const struct catalog_row *info =
            &workload_catalog[order.phase == PHASE_PREPARE ? order.task.workload
                                                           : lane.job.task.workload];
        if (order.phase == PHASE_START || order.phase == PHASE_SHUTDOWN)
            TEXT_SET(name, "%s", phase_name(order.phase));
        else
            TEXT_SET(name, "%s %s: %s", info->name, info->variant, phase_name(order.phase));
        range_begin(name);
        if (has_turn(&lane.job.task, order.turn))
            reply.status = carry_out(&lane, &order, &reply);
        range_end();
        reply.kind =
            reply.status == STATUS_OK || reply.status == STATUS_WRONG ? REPLY_DONE : REPLY_FAILED;
        reply.figures.choice = lane.job.choice;
        reply.figures.wrong = reply.status == STATUS_WRONG;
        reply.figures.wrong_elements = lane.job.wrong_elements;
        reply.figures.network = network_seen();
        reply.figures.staged = lane.job.staged;
        reply.figures.device_bytes = lane.job.device_bytes;
        reply.figures.host_bytes = lane.job.host_bytes;
        if (reply.status != STATUS_OK) {
            reply.failure = failure_attached();
            reply.bit_errors = lane.job.bit_errors;
            TEXT_SET(reply.text, "%s", failure_text());
        }
        socket_send(link, &reply, sizeof reply, -1);
    }
    /* An MPS client that exits with work in flight can take the server with it. */
    for (int i = 0; i < lane.job.stream_count; i++)
        stream_wait(lane.job.streams[i]);
    close_lane(&lane);
    free(lane.communicators);
}
