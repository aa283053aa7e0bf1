#include "rank/program/copies.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "rank/cluster/watchdog.h"
#include "rank/placement/copy_place.h"
#include "rank/plan/program.h"
#include "rank/program/orphans.h"
#include "shared/base/clock.h"
#include "shared/base/files.h"
#include "shared/base/socket.h"
#include "shared/base/text.h"
#include "shared/machine/mps_control.h"

/* Beyond --timeout, for a helper to load NVML, or to end its copy under MPS. */
#define HELPER_SECONDS 20.0

/* The helper of one of this rank's copies. */
struct helper {
    int position;
    pid_t pid;
    int socket; /* -1 once it has failed */
};

static struct copy_place place_of(const struct measurement *m, int position)
{
    const struct lane *lanes = m->layout->lanes;
    struct copy_place place = {0};
    for (int i = position; i < m->lanes; i++)
        if (measurement_shares_process(m, position, i))
            copy_place_add(&place, &lanes[i].place, lanes[i].node.real);
    return place;
}

static struct environment environment_of(const struct program *program, const struct measurement *m,
                                         int position, const struct copy_place *place)
{
    const struct lane *lanes = m->layout->lanes;
    struct environment environment = environment_copy(program->environment->entries);
    int local_rank = 0, local_size = 0;
    for (int i = 0; i < m->lanes; i++) {
        if (lanes_share_node(&lanes[i], &lanes[position]) && measurement_copy_lanes(m, i)) {
            local_rank += i < position;
            local_size++;
        }
    }
    copy_place_export(place, local_rank, local_size, &environment);
    if (m->mode == MODE_MPS)
        workers_join_mps(m, program->session->base->options, &lanes[position], program->mps_pipes,
                         visible_entries(place->gpus), &environment);
    else if (m->layout->backend == BACKEND_CUDA)
        environment_set(&environment, "CUDA_MPS_PIPE_DIRECTORY", MPS_NO_DAEMON);
    return environment;
}

static struct words helper_command(const struct measurement *m, int position)
{
    char path[PATH_MAX];
    struct words own = program_command(m->program), all = {0};
    words_replace(&own, PLACEHOLDER_RANK, position);
    words_replace(&own, PLACEHOLDER_RANKS, measurement_copy_lanes(m, position));
    words_replace(&own, PLACEHOLDER_STREAMS, m->streams);
    program_own_path("gpubench-helper", path, sizeof path);
    words_add(&all, path);
    words_add(&all, "copy");
    words_add_all(&all, own.items);
    words_free(&own);
    return all;
}

static struct copy_order order_of(const struct worker_settings *base, const struct measurement *m,
                                  const struct copy_place *place, struct run_request request)
{
    const bool on_gpu = m->layout->backend == BACKEND_CUDA;
    struct copy_order order = {.cpus = place->cpus,
                               .numa_node = place->numa_node,
                               .timeout_seconds = base->options->timeout_seconds,
                               .under_mps = m->mode == MODE_MPS,
                               .watched = request.watched && on_gpu,
                               .has_nvml = base->discovery->survey.count > 0,
                               .sharers = m->mode == MODE_SINGLE ? 1 : m->usage.most_on_device};
    TEXT_SET(order.run_directory, "%s", base->directory);
    TEXT_SET(order.folder, "%s", request.folder);
    TEXT_SET(order.metric, "%s", m->program->metric);
    return order;
}

static enum status start_helper(const struct program *program, const struct measurement *m,
                                struct run_request request, struct helper *helper)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(STATUS_ENVIRONMENT, "cannot make a socket: %s", strerror(errno));
    const struct copy_place place = place_of(m, helper->position);
    const struct copy_order order = order_of(program->session->base, m, &place, request);
    struct environment environment = environment_of(program, m, helper->position, &place);
    struct words command = helper_command(m, helper->position);
    const struct child_files files = {
        .input = -1, .output = -1, .errors = STDERR_FILENO, .extra = ends[1]};
    helper->socket = ends[0];
    socket_send(helper->socket, &order, sizeof order, -1);
    const enum status status =
        process_spawn((const char *const *)command.items, &environment, files, &helper->pid);
    file_close(&ends[1]);
    words_free(&command);
    environment_free(&environment);
    return status;
}

/* If nothing comes, the helper is given up, and its reply says so. */
static void receive(struct helper *helper, double deadline, void *message, size_t bytes,
                    struct copy_reply *reply)
{
    if (helper->socket < 0)
        return;
    const bool in_time = socket_ready(helper->socket, deadline - clock_seconds());
    if (in_time && socket_receive(helper->socket, message, bytes, NULL))
        return;
    file_close(&helper->socket);
    *reply =
        (struct copy_reply){.ending = in_time ? COPY_FAILED : COPY_TIMED_OUT, .helper_lost = true};
    TEXT_SET(reply->what, "was lost: gpubench-helper, which runs it, %s",
             in_time ? "died" : "does not answer");
}

/* False if one of them may have left its copy's processes behind. */
static bool end_helpers(struct helper *helpers, struct helper *end)
{
    for (struct helper *h = helpers; h < end; h++) {
        file_close(&h->socket);
        if (h->pid)
            kill(h->pid, SIGCONT); /* so that a stopped one can end its copy in order */
    }
    const double deadline = clock_seconds() + WORKER_DRAIN_SECONDS;
    bool in_order = true;
    for (struct helper *h = helpers; h < end; h++) {
        int wait_status = 0;
        if (h->pid &&
            (!process_end(h->pid, deadline - clock_seconds(), &wait_status) || wait_status != 0))
            in_order = false;
    }
    return in_order;
}

/* Only the copies of one node share a clock. */
static void count_from_first_start(const struct measurement *m, struct copy_reply *replies)
{
    for (int first = 0, end = 0; first < m->lanes; first = end) {
        double origin = INFINITY;
        for (; end < m->lanes && (end == first || m->layout->lanes[end].local_index > 0); end++)
            if (replies[end].ending == COPY_SUCCEEDED)
                origin = fmin(origin, replies[end].start);
        for (int i = first; i < end; i++) {
            replies[i].start -= origin;
            replies[i].end -= origin;
        }
    }
}

struct copy_reply *copies_run(const struct program *program, const struct measurement *m,
                              struct run_request request)
{
    const double allowed = program->session->base->options->timeout_seconds + HELPER_SECONDS;
    struct cluster cluster = *program->session->cluster;
    cluster.patience_seconds += allowed;
    watchdog_expect(cluster.patience_seconds);
    orphans_adopt();
    struct copy_reply *replies = allocate((size_t)m->lanes, sizeof *replies);
    struct helper *helpers = allocate((size_t)m->lanes, sizeof *helpers), *end = helpers;
    for (int i = 0; i < m->lanes; i++) {
        if (m->layout->lanes[i].place.owner != cluster.rank || !measurement_copy_lanes(m, i))
            continue;
        *end = (struct helper){.position = i, .socket = -1};
        if (start_helper(program, m, request, end) != STATUS_OK) {
            file_close(&end->socket);
            replies[i].ending = COPY_FAILED;
            TEXT_SET(replies[i].what, "did not start: %s", failure_text());
        }
        end++;
    }

    char go = 0;
    const double deadline = clock_seconds() + HELPER_SECONDS;
    for (struct helper *h = helpers; h < end; h++)
        receive(h, deadline, &go, 1, &replies[h->position]);
    cluster_combine(&cluster, 0, clock_seconds()); /* so that nobody spins for long */
    cluster_barrier(&cluster);
    const double start = clock_seconds();
    for (struct helper *h = helpers; h < end; h++)
        socket_send(h->socket, &go, 1, -1);
    for (struct helper *h = helpers; h < end; h++)
        receive(h, start + allowed, &replies[h->position], sizeof *replies, &replies[h->position]);
    cluster_combine(&cluster, 0, start + request.expected_seconds);

    if (!end_helpers(helpers, end))
        orphans_end(m->mode == MODE_MPS ? program->mps_pipes : NULL);
    orphans_stop_adopting();
    free(helpers);
    cluster_merge(&cluster, replies, (size_t)m->lanes * sizeof *replies);
    count_from_first_start(m, replies);
    return replies;
}
