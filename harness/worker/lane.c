#include "worker/lane.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/cpus.h"
#include "base/files.h"
#include "base/socket.h"
#include "base/text.h"
#include "worker/telemetry.h"
#include "worker/timing.h"

struct communicator {
    int lanes; /* the first so many of the run */
    struct comm *comm;
};

struct lane {
    int link;
    struct device *device;
    struct job job;
    struct monitor monitor;
    /* Making one takes seconds, so they are kept. */
    struct communicator *communicators;
    int communicator_count;
};

static enum status request(const struct lane *lane, const struct reply *question, int attached_fd,
                           struct order *answer)
{
    if (socket_send(lane->link, question, sizeof *question, attached_fd) &&
        socket_receive(lane->link, answer, sizeof *answer, NULL))
        return STATUS_OK;
    return FAIL(STATUS_PEER, "the link closed");
}

static enum status connect_lanes(struct lane *lane)
{
    struct job *job = &lane->job;
    for (int i = 0; i < lane->communicator_count; i++)
        if (lane->communicators[i].lanes == job->task.lanes)
            job->comm = lane->communicators[i].comm;
    if (!job->comm) {
        struct reply question = {.kind = REPLY_WANT_ID};
        struct order answer;
        if (job->task.position == 0)
            TRY(comm_make_id(&question.id));
        TRY(request(lane, &question, -1, &answer));
        TRY(comm_create(&answer.id, job->task.position, job->task.lanes, &job->comm));
        lane->communicators = reallocate(lane->communicators, (size_t)lane->communicator_count + 1,
                                         sizeof *lane->communicators);
        lane->communicators[lane->communicator_count++] =
            (struct communicator){job->task.lanes, job->comm};
    }
    struct window unused;
    return timing_run(job, 1, &unused); /* NCCL connects at the first collective */
}

static enum status exchange_staged(struct lane *lane, void *staged, int fd, uint64_t steps,
                                   struct window *window)
{
    struct job *job = &lane->job;
    struct stream *stream = job->streams[0];
    uint64_t bytes = buffer_bytes(&job->output);
    struct reply question = {
        .kind = REPLY_WANT_ALLREDUCE, .steps = steps, .slots = job->output.slots};
    struct order answer;
    TRY(stream_download(stream, staged, job->collective_input->data, bytes));
    TRY(stream_wait(stream));
    TRY(request(lane, &question, fd, &answer));
    *window = answer.window;
    job->operations = steps * (uint64_t)job->task.streams;
    TRY(stream_upload(stream, job->output.data, staged, bytes));
    return stream_wait(stream);
}

/* The mpi transport: the ranks run and time the steps, and the data makes one trip each way. */
static enum status run_in_ranks(struct lane *lane, uint64_t steps, struct window *window)
{
    uint64_t bytes = buffer_bytes(&lane->job.output);
    int fd = memfd_create("gpubench-staging", MFD_CLOEXEC);
    void *staged = MAP_FAILED;
    if (fd >= 0 && fallocate(fd, 0, 0, (off_t)bytes) == 0)
        staged = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    enum status status = STATUS_OK;
    if (staged == MAP_FAILED) {
        status = FAIL(STATUS_FAULT, "cannot share %s with the rank: %s", format_bytes(bytes).text,
                      strerror(errno));
    } else {
        status = exchange_staged(lane, staged, fd, steps, window);
        munmap(staged, bytes);
    }
    file_close(&fd);
    return status;
}

static void close_lane(struct lane *lane)
{
    job_close(&lane->job);
    for (int i = 0; i < lane->communicator_count; i++)
        comm_destroy(lane->communicators[i].comm);
    if (lane->device)
        device_close(lane->device);
    lane->communicator_count = 0;
    lane->device = NULL;
}

static enum status run_steps(struct lane *lane, const struct order *order, struct figures *figures)
{
    struct job *job = &lane->job;
    uint64_t steps = order->steps;
    enum status status = STATUS_OK;
    job->choice = order->choice < job->choices ? order->choice : 0;
    job->peer = order->turn.peer;
    if (job->task.transport == TRANSPORT_MPI) {
        status = run_in_ranks(lane, steps, &figures->window);
    } else if (order->phase == PHASE_GAPLESS) {
        status = timing_run_gapless(job, &steps, &figures->window);
    } else if (order->phase == PHASE_WARM_UP) {
        status = timing_run(job, steps, &figures->window);
    } else {
        monitor_start(&lane->monitor, order->seconds);
        status = timing_run(job, steps, &figures->window);
        figures->telemetry = monitor_stop(&lane->monitor);
    }
    figures->work = job->work * job->task.streams * (double)steps;
    return status;
}

static bool has_turn(const struct task *task, struct turn turn)
{
    return !turn.taken ||
           (turn.seat == task->seat && turn.seat < task->seats && turn.peer < task->seats);
}

static enum status carry_out(struct lane *lane, const struct order *order, struct reply *reply)
{
    struct job *job = &lane->job;
    switch (order->phase) {
    case PHASE_START:
        cpus_bind(&order->setup.cpus, order->setup.numa_node);
        TRY(device_open(order->setup.uuid, order->setup.threads, &lane->device));
        reply->mps = device_mps_state(lane->device);
        if (order->setup.monitored)
            monitor_open(&lane->monitor, order->setup.uuid);
        return STATUS_OK;
    case PHASE_PREPARE:
        return job_open(job, lane->device, &order->task);
    case PHASE_CONNECT:
        return connect_lanes(lane);
    case PHASE_TUNE:
        return job->task.position == 0 ? timing_tune(job) : STATUS_OK;
    case PHASE_POISON:
        return job_poison(job);
    case PHASE_WARM_UP:
    case PHASE_MEASURE:
    case PHASE_GAPLESS:
        return run_steps(lane, order, &reply->figures);
    case PHASE_VALIDATE:
        return job_validate(job);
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
        const struct workload_info *info =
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
        reply.figures.staged = lane.job.staged;
        reply.figures.device_bytes = lane.job.device_bytes;
        reply.figures.host_bytes = lane.job.host_bytes;
        if (reply.status != STATUS_OK)
            TEXT_SET(reply.text, "%s", failure_text());
        socket_send(link, &reply, sizeof reply, -1);
    }
    /* An MPS client that exits with work in flight can take the server with it. */
    for (int i = 0; i < lane.job.stream_count; i++)
        stream_wait(lane.job.streams[i]);
    close_lane(&lane);
    free(lane.communicators);
}
