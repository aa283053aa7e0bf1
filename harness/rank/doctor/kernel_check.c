/* Runs a small kernel on each GPU, in a worker of its own, and says what came of it. */
#include <limits.h>
#include <pthread.h>
#include <unistd.h>

#include "rank/doctor/diagnosis.h"
#include "shared/base/text.h"
#include "shared/machine/mps_control.h"

/* The check of one GPU. */
struct trial {
    const struct gpu *gpu;
    struct environment environment;
    double seconds;
    pthread_t thread;
    bool threaded;
    struct helper_result helper;
    struct device_check check;
};

static void advise_avoiding_mps(struct finding *finding)
{
    finding_set_fix(finding, "%s", causes[CAUSE_MPS_OTHER_USER].next_step);
}

/* True if a daemon would serve the user's programs, so that it should serve the check too. */
static bool diagnose_mps(struct findings *findings)
{
    pid_t servers[MPS_PIDS_MAX];
    const int count = mps_servers(mps_site_pipes(), servers);
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        struct process_info info;
        char user[64];
        if (!process_inspect(servers[i], &info) || info.user == geteuid())
            continue;
        user_name(info.user, user, sizeof user);
        findings_add(findings, SEVERITY_WARNING, without_code(CAUSE_MPS_OTHER_USER), NULL,
                     "the MPS server (pid %d) belongs to %s; unless it is a multi-user one, your "
                     "programs will seem to hang until that user's have ended",
                     (int)servers[i], user);
        return false; /* connecting would ask that server to leave, and doctor changes nothing */
    }
    advise_avoiding_mps(findings_add(findings, SEVERITY_NOTE, without_code(CAUSE_MPS), NULL,
                                     "an MPS daemon at %s serves your CUDA programs",
                                     mps_site_pipes()));
    return true;
}

static void *run_trial(void *argument)
{
    struct trial *t = argument;
    char path[PATH_MAX];
    worker_path(BACKEND_CUDA, path, sizeof path);
    t->helper = run_helper((const char *[]){path, "check", t->gpu->uuid, NULL}, &t->environment,
                           t->seconds, &t->check, sizeof t->check);
    return NULL;
}

static void start_trial(struct trial *t, bool through_mps)
{
    environment_set(&t->environment, "CUDA_VISIBLE_DEVICES", t->gpu->uuid);
    if (through_mps)
        environment_set(&t->environment, "CUDA_MPS_PIPE_DIRECTORY", mps_site_pipes());
    t->threaded = pthread_create(&t->thread, NULL, run_trial, t) == 0;
    if (!t->threaded)
        run_trial(t);
}

/* Waits for the trial, and repeats it if MPS was in the way. */
static void finish_trial(struct trial *t, bool through_mps, struct findings *findings)
{
    if (t->threaded)
        pthread_join(t->thread, NULL);
    if (t->check.status == STATUS_MPS_STARTING) { /* we may have been the server's first client */
        sleep(1);
        run_trial(t);
    }
    struct failure failure = t->check.failure;
    if (through_mps && failure.library == LIBRARY_CUDA && failure.code == CUDA_NO_DEVICE) {
        failure.cause = CAUSE_MPS;
        advise_avoiding_mps(findings_add(
            findings, SEVERITY_WARNING, failure, t->gpu->pci,
            "the MPS daemon does not serve GPU %s, so its clients cannot see it", t->gpu->pci));
        environment_set(&t->environment, "CUDA_MPS_PIPE_DIRECTORY", MPS_NO_DAEMON);
        run_trial(t);
    }
}

static void report_cuda_error(const struct trial *t, struct findings *findings)
{
    const char *pci = t->gpu->pci;
    struct failure failure = t->check.failure;
    /* This code only says that the GPU is closed to us, and the compute mode has said why. */
    if (failure.code == CUDA_UNAVAILABLE && findings_show_closed_gpu(findings, pci))
        return;
    /* These two stop CUDA from listing GPUs. It has listed this one, so they do not apply. */
    if (failure.cause == CAUSE_STUB_LIBRARY || failure.cause == CAUSE_DRIVER_MISMATCH)
        failure.cause = CAUSE_CUDA_ERROR;

    if (failure.cause == CAUSE_CUDA_ERROR)
        findings_add(findings, SEVERITY_ERROR, failure, pci, "GPU %s: %s", pci, t->check.text);
    else
        findings_add(findings, SEVERITY_ERROR, failure, pci, "GPU %s: %s (CUDA error %d)", pci,
                     failure_advice(failure, false).meaning, failure.code);
}

/* The worker gave up, and CUDA gave no error. */
static void report_other_failure(const struct trial *t, struct findings *findings)
{
    struct failure failure = t->check.failure;
    if (failure.cause == CAUSE_NONE)
        failure.cause = CAUSE_CRASH;
    struct finding *finding =
        findings_add(findings, SEVERITY_ERROR, failure, t->gpu->pci,
                     "GPU %s: a small kernel could not run: %s", t->gpu->pci, t->check.text);
    /* The next step of these causes is to run doctor. */
    finding_set_host_fix(finding, "%s", causes[CAUSE_CUDA_ERROR].next_step);
}

static void report_failure(const struct trial *t, struct findings *findings)
{
    const char *pci = t->gpu->pci;
    if (t->helper.signalled)
        findings_add(findings, SEVERITY_ERROR, without_code(CAUSE_SIGNALLED), pci,
                     "GPU %s: the worker that runs a small kernel %s", pci, t->helper.detail);
    else if (t->helper.end == HELPER_HUNG)
        findings_add(findings, SEVERITY_ERROR, without_code(CAUSE_GPU_HANG), pci,
                     "GPU %s: a small kernel hangs: %s", pci, t->helper.detail);
    else if (t->helper.end != HELPER_REPLIED)
        findings_add(findings, SEVERITY_ERROR, without_code(CAUSE_GPU_CRASH), pci,
                     "GPU %s: a small kernel crashes the worker: it %s", pci, t->helper.detail);
    else if (t->check.status == STATUS_WRONG)
        findings_add(findings, SEVERITY_ERROR, without_code(CAUSE_WRONG_RESULT), pci,
                     "GPU %s: in a small kernel, %s", pci, t->check.text);
    else if (t->check.failure.library == LIBRARY_CUDA)
        report_cuda_error(t, findings);
    else
        report_other_failure(t, findings);
}

void diagnose_by_kernel(const struct discovery *discovery, const bool *wanted, double seconds,
                        bool *healthy, struct findings *findings)
{
    const int count = discovery->probe.gpu_count;
    const bool through_mps = diagnose_mps(findings);
    struct trial trials[GPUS_MAX];
    for (int i = 0; i < count; i++) {
        if (!wanted[i])
            continue;
        trials[i] = (struct trial){.gpu = &discovery->probe.gpus[i],
                                   .environment = worker_environment(discovery),
                                   .seconds = seconds};
        start_trial(&trials[i], through_mps);
    }
    for (int i = 0; i < count; i++) {
        struct trial *t = &trials[i];
        if (!wanted[i])
            continue;
        finish_trial(t, through_mps, findings);
        healthy[i] = t->helper.end == HELPER_REPLIED && t->check.status == STATUS_OK;
        if (!healthy[i])
            report_failure(t, findings);
        environment_free(&t->environment);
    }
}
