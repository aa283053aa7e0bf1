#include "rank/cluster/session.h"

#include <stdlib.h>
#include <string.h>

#include "rank/cluster/watchdog.h"
#include "shared/base/clock.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "shared/machine/mps_control.h"

/* A new MPS server refuses clients for a moment, and a client's first error is final. */
enum { START_ATTEMPTS = 6, BY_ATTRIBUTE = 1, BY_CLIENT_LIST = 2 };
#define START_PAUSE_SECONDS 0.3
#define GUARDIAN_SECONDS 45.0

static const struct lane *own_node(const struct session *session, const struct layout *layout)
{
    for (int i = 0; i < layout->count; i++)
        if (layout->lanes[i].node.leader == session->cluster->leader)
            return &layout->lanes[i];
    return NULL;
}

/* Starting and stopping daemons and workers may take longer than a short --timeout. */
static struct cluster patient(const struct session *session)
{
    struct cluster cluster = *session->cluster;
    cluster.patience_seconds += GUARDIAN_SECONDS;
    watchdog_expect(cluster.patience_seconds);
    return cluster;
}

static enum status start_daemon(struct session *session, const struct layout *layout)
{
    const struct lane *node = own_node(session, layout);
    const struct cluster cluster = patient(session);
    enum status status = STATUS_OK;
    if (node && node->node.site_mps_servers >= 0) {
        TEXT_SET(session->workers.mps_pipes, "%s", mps_site_pipes());
    } else if (node) {
        char devices[VISIBLE_TEXT_MAX];
        TEXT_SET(session->workers.mps_pipes, GUARDIAN_MPS_PIPES_FORMAT, session->base->directory);
        workers_device_list(layout, node, NULL, 0, devices, sizeof devices);
        if (session->guard->pid && !session->daemon_running)
            status = guard_order(session->guard, GUARDIAN_START_MPS, devices, NULL, 0);
        if (status != STATUS_OK)
            failure_set("the MPS daemon did not start on %s: %s", cluster.host, failure_text());
    }
    session->daemon_running = true;
    return cluster_agree(&cluster, status);
}

static void take_logs(void *record, const char *text)
{
    log_message("%s", text);
    json_add_text(((struct record *)record)->notes, NULL, text);
}

static void stop_daemon(struct session *session, bool keep_logs)
{
    char logs[PATH_MAX] = "", note[PATH_MAX] = "";
    if (!session->daemon_running)
        return;
    const struct cluster cluster = patient(session);
    if (session->guard->pid)
        guard_order(session->guard, keep_logs ? GUARDIAN_STOP_MPS_KEEP_LOGS : GUARDIAN_STOP_MPS, "",
                    logs, sizeof logs);
    if (logs[0])
        TEXT_SET(note, "the MPS logs are kept in %s", logs);
    cluster_fold_texts(&cluster, note, take_logs, session->record);
    session->daemon_running = false;
}

static void take_error(struct session *session, const char *text, const struct lane *lane,
                       struct failure failure)
{
    if (session->cluster->rank == 0)
        log_message("%s", text);
    record_add_error(session->record, text, lane->node.host, failure);
}

/* False if the workers did not leave in good order. */
static bool stop_workers(struct session *session, bool orderly)
{
    struct workers *workers = &session->workers;
    if (!workers->base)
        return orderly;
    struct measurement started = *workers->like;
    started.lanes = workers->started;
    const struct exchange x = {
        .cluster = session->cluster, .workers = workers, .measurement = &started};
    if (orderly && !exchange_order(&x, &(struct order){.phase = PHASE_SHUTDOWN})) {
        struct fault fault = exchange_blame(&x, PHASE_SHUTDOWN);
        take_error(session, fault.text, &fault.layout->lanes[fault.blamed[0].position],
                   fault.failure);
        free(fault.blamed);
        orderly = false;
    }
    const struct cluster cluster = patient(session);
    struct failed_worker failed = {0};
    const enum status closed = workers_close(workers, orderly, &failed);
    if (cluster_agree(&cluster, closed) == STATUS_OK)
        return orderly;
    /* The message is that of the first rank that failed, so take that rank's lane. */
    int first[] = {closed == STATUS_OK, cluster.rank};
    MPI_Allreduce(MPI_IN_PLACE, first, 1, MPI_2INT, MPI_MINLOC, MPI_COMM_WORLD);
    MPI_Bcast(&failed, sizeof failed, MPI_BYTE, first[1], MPI_COMM_WORLD);
    take_error(session, failure_text(), &started.layout->lanes[failed.position], failed.failure);
    return false;
}

void session_stop(struct session *session, enum stop how)
{
    bool in_order = stop_workers(session, how == STOP_IN_ORDER);
    stop_daemon(session, !in_order && how != STOP_AFTER_REFUSAL);
}

/* For a driver too old to say: NVML's list of the GPU's MPS clients. */
static enum mps_state ask_nvml(const struct session *session, const struct lane_link *lane)
{
    const struct lane *where = &session->workers.like->layout->lanes[lane->position];
    struct survey *survey = allocate(1, sizeof *survey);
    discover_survey(session->base->options->timeout_seconds, survey);
    const struct installed_gpu *gpu = survey_find(survey, where->place.gpu.uuid);
    enum mps_state state = gpu ? MPS_DETACHED : MPS_UNKNOWN;
    for (int i = 0; gpu && i < gpu->process_count; i++)
        if (gpu->processes[i].mps_client && gpu->processes[i].pid == lane->pid)
            state = MPS_ATTACHED;
    free(survey);
    return state;
}

/* CUDA silently runs without MPS when it cannot reach the daemon, and silently joins one that it
 * finds. So a result gets a mode's name only if its workers are shown to be in that mode. */
static enum status prove_lane(const struct session *session, const struct lane_link *lane,
                              unsigned *evidence)
{
    const struct measurement *like = session->workers.like;
    enum mps_state state = lane->reply.mps;
    char who[256];
    lane_describe(&like->layout->lanes[lane->position], who, sizeof who);
    if (like->mode == MODE_MPS) {
        *evidence |= state == MPS_ATTACHED ? BY_ATTRIBUTE : BY_CLIENT_LIST;
        if (state == MPS_ATTACHED || mps_lists_client(session->workers.mps_pipes, lane->pid))
            return STATUS_OK;
        return FAIL(STATUS_UNSUPPORTED, "%s did not attach to the MPS daemon: its logs may say why",
                    who);
    }
    state = state == MPS_UNKNOWN ? ask_nvml(session, lane) : state;
    if (state == MPS_DETACHED)
        return STATUS_OK;
    return FAIL(STATUS_UNSUPPORTED, "%s %s", who,
                state == MPS_ATTACHED
                    ? "is an MPS client against its will: ask for a job without MPS"
                    : "cannot be shown to run without MPS: install NVML or a newer driver");
}

static enum status prove_mode(struct session *session, int end)
{
    const struct workers *workers = &session->workers;
    const struct cluster cluster = patient(session);
    enum status status = STATUS_OK;
    unsigned evidence = 0;
    for (int i = 0; i < workers->lane_count && status == STATUS_OK; i++)
        if (workers->lanes[i].position >= workers->started && workers->lanes[i].position < end)
            status = prove_lane(session, &workers->lanes[i], &evidence);
    evidence = cluster_combine(&cluster, evidence, clock_seconds());
    session->mps_evidence = NULL;
    if (evidence & BY_CLIENT_LIST)
        session->mps_evidence = "get_client_list";
    else if (evidence & BY_ATTRIBUTE)
        session->mps_evidence = "cudaDevAttrMpsEnabled";
    return cluster_agree(&cluster, status);
}

/* A GPU that is hidden from the worker, but not from its rank, is sound. */
static struct fault blame_start(const struct exchange *x)
{
    struct fault fault = exchange_blame(x, PHASE_START);
    const struct measurement *m = x->measurement;
    const struct lane *lane = &m->layout->lanes[fault.blamed[0].position];
    const bool hidden =
        fault.failure.cause == CAUSE_GPU_HIDDEN ||
        (fault.failure.library == LIBRARY_CUDA && fault.failure.code == CUDA_NO_DEVICE);
    if (hidden && m->mode == MODE_MPS && lane->node.site_mps_servers >= 0)
        TEXT_SET(fault.text,
                 "the site's MPS daemon on %s does not serve GPU %s: ask its administrator",
                 lane->node.host, lane->place.gpu.pci);
    else if (hidden && m->mode != MODE_MULTI && lane->place.owner != lane->node.leader)
        TEXT_SET(fault.text, CONFINED_FORMAT, lane->node.host);
    else
        return fault;
    fault.outcome = RESULT_SKIPPED;
    return fault;
}

static bool try_start(struct session *session, const struct measurement *m, struct fault *fault)
{
    struct workers *workers = &session->workers;
    const struct exchange x = {.cluster = session->cluster, .workers = workers, .measurement = m};
    if (!workers->base) {
        workers_open(workers, session->base, m, ++session->generation);
        if (m->mode == MODE_MPS && start_daemon(session, m->layout) != STATUS_OK) {
            *fault = fault_skipped(PHASE_START, failure_text());
            return false;
        }
    }
    if (m->lanes <= workers->started)
        return true;
    workers_spawn(workers, m->lanes);
    if (!exchange_order(&x, &(struct order){.phase = PHASE_START}))
        *fault = blame_start(&x);
    else if (prove_mode(session, m->lanes) != STATUS_OK)
        *fault = fault_skipped(PHASE_START, failure_text());
    else
        workers->started = m->lanes;
    return workers->started == m->lanes;
}

bool session_start(struct session *session, const struct measurement *m, struct fault *fault)
{
    for (int attempt = 1;; attempt++) {
        struct fault found = {0};
        if (try_start(session, m, &found))
            return true;
        if (found.status != STATUS_MPS_STARTING || attempt == START_ATTEMPTS) {
            session_stop(session, STOP_AFTER_FAULT);
            *fault = found;
            return false;
        }
        free(found.blamed);
        stop_workers(session, false);
        clock_sleep(START_PAUSE_SECONDS * attempt);
    }
}

bool session_start_mps(struct session *session, const struct measurement *m, char pipes[PATH_MAX],
                       struct fault *fault)
{
    if (!session_start(session, m, fault))
        return false;
    text_format(pipes, PATH_MAX, "%s", session->workers.mps_pipes);
    stop_workers(session, true);
    return true;
}
