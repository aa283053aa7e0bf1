/* What is wrong with a GPU that can be listed, and with the node around it. */
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "rank/doctor/diagnosis.h"
#include "shared/base/files.h"
#include "shared/base/text.h"
#include "shared/base/units.h"
#include "shared/machine/mps_control.h"
#include "shared/machine/system.h"

#define SHM_NEEDED_BYTES (512 * MIB)
#define MEMLOCK_NEEDED_BYTES GIB

static void diagnose_processes(const struct installed_gpu *g, struct findings *findings)
{
    const struct gpu_process *first = &g->processes[0];
    char fix[160], holder[160], user[64];
    struct process_info info;
    TEXT_SET(holder, "pid %d", first->pid);
    if (process_inspect(first->pid, &info)) {
        user_name(info.user, user, sizeof user);
        TEXT_ADD(holder, " (%s, of %s)", info.name, user);
        if (text_starts(info.name, "nvidia-cuda-mps") && g->process_count == 1)
            return; /* an idle server, which is judged with its daemon */
    }
    if (g->process_count > 1)
        TEXT_ADD(holder, " and %d more", g->process_count - 1);
    TEXT_SET(fix, "ps -fp %d  shows whose it is; if it is left over: kill %d", first->pid,
             first->pid);
    if (g->gpu.compute_mode == COMPUTE_EXCLUSIVE && !first->mps_client)
        findings_add(findings, SEVERITY_ERROR, "compute-exclusive", fix,
                     "GPU %s is in exclusive-process mode and held by %s", g->gpu.pci, holder);
    else
        findings_add(findings, SEVERITY_WARNING, "leftover-process", fix,
                     "GPU %s has %s in use by %s", g->gpu.pci,
                     format_bytes(g->gpu.memory_bytes - g->gpu.free_bytes).text, holder);
}

void diagnose_gpu(const struct installed_gpu *g, struct findings *findings)
{
    const char *pci = g->gpu.pci;
    char reset[128], mode[96];
    TEXT_SET(reset, "drain the node, then: sudo nvidia-smi --gpu-reset -i %s", pci);
    TEXT_SET(mode, "sudo nvidia-smi -c DEFAULT -i %s", pci);
    if (g->gpu.compute_mode == COMPUTE_PROHIBITED)
        findings_add(findings, SEVERITY_ERROR, "compute-prohibited", mode,
                     "GPU %s is in prohibited compute mode", pci);
    if (g->process_count)
        diagnose_processes(g, findings);
    else if (g->gpu.free_bytes < g->gpu.memory_bytes / 2)
        findings_add(findings, SEVERITY_WARNING, "leftover-process", "sudo fuser -v /dev/nvidia*",
                     "GPU %s has only %s free, and the holder cannot be seen from here", pci,
                     format_bytes(g->gpu.free_bytes).text);
    else if (g->gpu.compute_mode == COMPUTE_EXCLUSIVE)
        findings_add(findings, SEVERITY_NOTE, "compute-exclusive", mode,
                     "GPU %s is in exclusive-process mode: processes can share it only under MPS",
                     pci);
    if (g->uncorrected_errors)
        findings_add(findings, SEVERITY_ERROR, "ecc", reset,
                     "GPU %s has had %llu uncorrectable ECC error%s since the driver was loaded",
                     pci, (unsigned long long)g->uncorrected_errors,
                     text_plural((long long)g->uncorrected_errors));
    if (g->remap_failed)
        findings_add(findings, SEVERITY_ERROR, "row-remap-failed",
                     "drain the node and have the GPU replaced; sudo nvidia-bug-report.sh gathers "
                     "the evidence",
                     "GPU %s could not remap a bad row of memory", pci);
    else if (g->remap_pending)
        findings_add(findings, SEVERITY_WARNING, "row-remap-pending", reset,
                     "GPU %s will remap a row of memory at its next reset; work is not affected",
                     pci);
    if (g->fabric_pending)
        findings_add(findings, SEVERITY_ERROR, "fabric-manager",
                     cuda_code_fix(CUDA_SYSTEM_NOT_READY),
                     "GPU %s has not joined the NVSwitch fabric", pci);
}

void diagnose_limits(struct findings *findings)
{
    char path[PATH_MAX];
    struct statvfs shm;
    TEXT_SET(path, "%s/dev/shm", system_root());
    if (statvfs(path, &shm) == 0 && shm.f_blocks && shm.f_bavail * shm.f_frsize < SHM_NEEDED_BYTES)
        findings_add(findings, SEVERITY_WARNING, "shm",
                     system_in_container()
                         ? "docker run --shm-size=1g, or in Kubernetes an emptyDir of medium Memory"
                         : "sudo mount -o remount,size=8G /dev/shm",
                     "/dev/shm has only %s free, and NCCL and MPS keep buffers there",
                     format_bytes(shm.f_bavail * shm.f_frsize).text);

    struct rlimit memlock;
    const bool infiniband = system_count("/sys/class/infiniband/*") > 0;
    if (getrlimit(RLIMIT_MEMLOCK, &memlock) == 0 && memlock.rlim_cur < MEMLOCK_NEEDED_BYTES)
        findings_add(findings, infiniband ? SEVERITY_WARNING : SEVERITY_NOTE, "memlock",
                     "ulimit -l unlimited; for good, '* - memlock unlimited' in "
                     "/etc/security/limits.conf, or docker run --ulimit memlock=-1",
                     "only %s of memory may be locked, too little for NCCL over InfiniBand%s",
                     format_bytes(memlock.rlim_cur).text,
                     infiniband ? "" : " (this node has none)");
}

/* True if the user's programs would be served by a daemon, so that the check should be too. */
static bool diagnose_mps(struct findings *findings)
{
    pid_t servers[MPS_PIDS_MAX];
    const int count = mps_servers(mps_site_pipes(), servers);
    for (int i = 0; i < count; i++) {
        struct process_info info;
        char user[64];
        if (!process_inspect(servers[i], &info) || info.user == geteuid())
            continue;
        user_name(info.user, user, sizeof user);
        /* Connecting would ask that server to leave, and doctor changes nothing. */
        findings_add(findings, SEVERITY_WARNING, "mps-other-user",
                     "stay out of it with: export CUDA_MPS_PIPE_DIRECTORY=/nonexistent",
                     "the MPS server (pid %d) belongs to %s; unless it is a multi-user one, your "
                     "programs will seem to hang until that user's have ended",
                     (int)servers[i], user);
        return false;
    }
    if (count >= 0)
        findings_add(findings, SEVERITY_NOTE, "mps",
                     "to stay out of it: export CUDA_MPS_PIPE_DIRECTORY=/nonexistent",
                     "an MPS daemon at %s serves your CUDA programs", mps_site_pipes());
    return count >= 0;
}

struct trial {
    const struct gpu *gpu;
    struct environment environment;
    double seconds;
    pthread_t thread;
    bool threaded;
    struct outcome outcome;
    struct device_check check;
};

static void *run_trial(void *argument)
{
    struct trial *t = argument;
    char path[PATH_MAX];
    worker_path(BACKEND_CUDA, path, sizeof path);
    t->outcome = ask_helper((const char *[]){path, "check", t->gpu->uuid, NULL}, &t->environment,
                            t->seconds, &t->check, sizeof t->check);
    return NULL;
}

static enum status judge_trial(const struct trial *t, struct findings *findings)
{
    static const char fix[] =
        "sudo dmesg | grep Xid; drain the node, then: sudo nvidia-smi --gpu-reset";
    const int code = cuda_code_in(t->check.text);
    char where[48];
    TEXT_SET(where, "GPU %s", t->gpu->pci);
    if (t->outcome.answer != ANSWER_GIVEN) {
        const bool hung = t->outcome.answer == ANSWER_HUNG;
        findings_add(findings, SEVERITY_ERROR, hung ? "gpu-hang" : "gpu-crash", fix,
                     "%s: a small kernel %s: %s", where, hung ? "hangs" : "crashes the worker",
                     t->outcome.detail);
        return STATUS_FAULT;
    }
    if (t->check.status == STATUS_OK)
        return STATUS_OK;
    if (!code) {
        findings_add(findings, SEVERITY_ERROR, "wrong-result", fix, "%s: in a small kernel, %s",
                     where, t->check.text);
        return STATUS_WRONG;
    }
    /* Error 46 only says that the GPU is closed to us; the compute mode says why. */
    if (code != CUDA_UNAVAILABLE || t->gpu->compute_mode == COMPUTE_DEFAULT ||
        !(findings_have(findings, "compute-prohibited") ||
          findings_have(findings, "compute-exclusive")) ||
        !findings_at_least(findings, SEVERITY_ERROR))
        diagnose_code(code, where, t->check.text, findings);
    return STATUS_ENVIRONMENT;
}

enum status diagnose_by_kernel(const struct discovery *discovery, const bool *wanted,
                               double seconds, bool *healthy, struct findings *findings)
{
    const int count = discovery->probe.gpu_count;
    const bool through_mps = diagnose_mps(findings);
    struct trial trials[GPUS_MAX];
    for (int i = 0; i < count; i++) {
        struct trial *t = &trials[i];
        if (!wanted[i])
            continue;
        *t = (struct trial){&discovery->probe.gpus[i], worker_environment(discovery), seconds};
        environment_set(&t->environment, "CUDA_VISIBLE_DEVICES", t->gpu->uuid);
        if (through_mps)
            environment_set(&t->environment, "CUDA_MPS_PIPE_DIRECTORY", mps_site_pipes());
        t->threaded = pthread_create(&t->thread, NULL, run_trial, t) == 0;
        if (!t->threaded)
            run_trial(t);
    }
    enum status gravest = STATUS_OK;
    for (int i = 0; i < count; i++) {
        struct trial *t = &trials[i];
        if (!wanted[i])
            continue;
        if (t->threaded)
            pthread_join(t->thread, NULL);
        if (t->check.status ==
            STATUS_MPS_STARTING) { /* we may have been the server's first client */
            sleep(1);
            run_trial(t);
        }
        if (through_mps && cuda_code_in(t->check.text) == CUDA_NO_DEVICE) {
            environment_set(&t->environment, "CUDA_MPS_PIPE_DIRECTORY", MPS_NO_DAEMON);
            run_trial(t);
            findings_add(findings, SEVERITY_WARNING, "mps",
                         "stay out of it with: export CUDA_MPS_PIPE_DIRECTORY=/nonexistent",
                         "the MPS daemon does not serve GPU %s, so its clients cannot see it",
                         t->gpu->pci);
        }
        enum status status = judge_trial(t, findings);
        healthy[i] = status == STATUS_OK;
        gravest = status && (!gravest || status < gravest) ? status : gravest;
        environment_free(&t->environment);
    }
    return gravest;
}
