/* The causes that keep a process from listing GPUs, from the hardware upwards. */
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rank/doctor/diagnosis.h"
#include "shared/base/files.h"
#include "shared/base/text.h"
#include "shared/machine/confinement.h"
#include "shared/machine/pci.h"
#include "shared/machine/system.h"

enum { CUDA_STUB = 34, CUDA_OLD_DRIVER = 35, CUDA_DRIVER_MISMATCH = 803, CUDA_UNKNOWN = 999 };

/* Adds an error that is about no one GPU. */
#define ERROR(failure, ...) findings_add(findings, SEVERITY_ERROR, failure, NULL, __VA_ARGS__)

/* For a code that has several causes, which its surroundings tell apart. */
static struct failure with_cuda_code(enum cause cause, int code)
{
    return (struct failure){.cause = cause, .library = LIBRARY_CUDA, .code = code};
}

static const char *driver_library(const struct probe *probe)
{
    for (int i = 0; i < probe->library_count; i++)
        if (strcmp(probe->libraries[i].name, "cuda_driver") == 0 && probe->libraries[i].path[0])
            return probe->libraries[i].path;
    return "libcuda.so.1";
}

static bool nvml_said(const struct survey *survey, int code)
{
    for (int i = 0; i < survey->count; i++)
        if (survey->gpus[i].error == code)
            return true;
    return survey->error == code;
}

/* Without persistence mode the driver sets up every GPU for its first user, which takes seconds for
 * each. */
static bool may_only_start_slowly(const struct discovery *d)
{
    enum { AMPLE_SECONDS = 60 };
    for (int i = 0; i < d->survey.whole_count; i++)
        if (d->survey.gpus[i].lacks_persistence)
            return d->timeout_seconds < AMPLE_SECONDS;
    return false;
}

static void check_helpers(const struct discovery *d, struct findings *findings)
{
    const char *detail = d->probed.detail;
    if (d->probed.signalled) {
        ERROR(without_code(CAUSE_SIGNALLED), "the worker that lists the GPUs %s", detail);
    } else if (d->probed.end == HELPER_HUNG && may_only_start_slowly(d)) {
        ERROR(without_code(CAUSE_SLOW_START), "CUDA did not start, and persistence mode is off: %s",
              detail);
    } else if (d->probed.end == HELPER_HUNG) {
        ERROR(without_code(CAUSE_DRIVER_HANG), "CUDA hangs in start-up: %s", detail);
    } else if (d->surveyed.signalled) {
        ERROR(without_code(CAUSE_SIGNALLED), "the helper that asks NVML %s", d->surveyed.detail);
    } else if (d->surveyed.end == HELPER_HUNG) {
        ERROR(without_code(CAUSE_DRIVER_HANG), "NVML hangs in start-up: %s", d->surveyed.detail);
    } else if (d->probed.end == HELPER_CRASHED) {
        ERROR(without_code(CAUSE_DRIVER_CRASH),
              "the worker crashed in start-up, listing the GPUs: it %s", detail);
    } else if (d->probed.end == HELPER_NOT_BUILT) {
        ERROR(without_code(CAUSE_NO_CUDA_BACKEND),
              "this gpubench was built without its CUDA backend: %s is missing", detail);
    } else if (d->probed.end == HELPER_UNLOADABLE) {
        const char *library = detail;
        struct finding *finding =
            ERROR(without_code(CAUSE_LIBRARY_MISSING), "the CUDA worker cannot load %s", library);
        if (text_starts(library, "libnccl"))
            finding_set_fix(
                finding,
                "install libnccl2, or set NCCL_HOME, or: pip install nvidia-nccl-cu13 (or -cu12)");
    }
}

static void check_scheduler(struct findings *findings)
{
    const char *slurm = getenv("SLURM_JOB_ID"), *pbs = getenv("PBS_JOBID");
    const char *pbs_gpus = getenv("NGPUS") ? getenv("NGPUS") : getenv("PBS_NGPUS");
    const bool slurm_gave_gpus =
        getenv("SLURM_JOB_GPUS") || getenv("SLURM_STEP_GPUS") || getenv("SLURM_GPUS_ON_NODE");
    const bool pbs_gave_gpus = getenv("PBS_GPUFILE") || (pbs_gpus && strcmp(pbs_gpus, "0") != 0);
    if (slurm && !slurm_gave_gpus)
        ERROR(without_code(CAUSE_SLURM_ALLOCATION), "Slurm job %s was given no GPU", slurm);
    else if (pbs && !pbs_gave_gpus)
        ERROR(without_code(CAUSE_PBS_ALLOCATION),
              "PBS job %s shows no sign of having been given a GPU", pbs);
}

/* `group` is the device file's, or "GID" if that is not known. */
static void advise_group(struct finding *finding, const char *group)
{
    if (system_in_container())
        finding_set_fix(finding,
                        "start the container in the group of /dev/nvidia*: docker run --group-add "
                        "%s, podman run --group-add keep-groups, or supplementalGroups in "
                        "Kubernetes. If SELinux denies it: --security-opt label=disable",
                        group);
    else
        finding_set_fix(
            finding, "join the group of /dev/nvidia*: sudo usermod -aG %s $USER  and log in again",
            group);
}

/* Finds the first device file that gives this errno. access() fails as open() would, cgroups
 * included, and does not wake the driver. */
static bool find_refused_device(int error, char path[PATH_MAX])
{
    glob_t files;
    bool found = false;
    text_format(path, PATH_MAX, "%s/dev/nvidia{ctl,-uvm,[0-9]*}", system_root());
    if (glob(path, GLOB_BRACE, NULL, &files) != 0)
        return false;
    for (size_t i = 0; i < files.gl_pathc && !found; i++) {
        text_format(path, PATH_MAX, "%s", files.gl_pathv[i]);
        found = access(path, R_OK | W_OK) != 0 && errno == error;
    }
    globfree(&files);
    return found;
}

static void check_permissions(const struct survey *survey, struct findings *findings)
{
    char path[PATH_MAX], group[16];
    struct stat info;
    if (find_refused_device(EACCES, path) && stat(path, &info) == 0) {
        TEXT_SET(group, "%u", info.st_gid);
        advise_group(ERROR(without_code(CAUSE_PERMISSIONS),
                           "%s has mode %03o and group %s, which leaves this user out", path,
                           info.st_mode & 0777, group),
                     group);
    } else if (nvml_said(survey, NVML_NO_PERMISSION)) {
        advise_group(ERROR(failure_of_code(LIBRARY_NVML, NVML_NO_PERMISSION),
                           "this user may not open the GPU's device file (NVML error 4)"),
                     "GID");
    }
}

static void check_cgroup(const struct survey *survey, struct findings *findings)
{
    char path[PATH_MAX];
    if (find_refused_device(EPERM, path))
        ERROR(without_code(CAUSE_CGROUP),
              "a device cgroup denies the GPU: opening %s is not permitted, whatever its mode",
              path);
    else if (nvml_said(survey, NVML_OPERATING_SYSTEM))
        ERROR(failure_of_code(LIBRARY_NVML, NVML_OPERATING_SYSTEM),
              "a device cgroup denies the GPU: NVML error 17");
}

/* Some of the node's GPUs can be opened; this says why others cannot. */
static void check_other_gpus(const struct survey *survey, struct findings *findings)
{
    if (nvml_said(survey, NVML_NO_PERMISSION)) {
        struct finding *finding = findings_add(
            findings, SEVERITY_WARNING, failure_of_code(LIBRARY_NVML, NVML_NO_PERMISSION), NULL,
            "this user may not open the device files of some of the GPUs (NVML error 4)");
        advise_group(finding, "GID");
    }
    if (nvml_said(survey, NVML_OPERATING_SYSTEM)) {
        struct finding *finding = findings_add(
            findings, SEVERITY_NOTE, failure_of_code(LIBRARY_NVML, NVML_OPERATING_SYSTEM), NULL,
            "a device cgroup keeps some of the node's GPUs from this job (NVML error 17)");
        finding_set_fix(finding, "ask the scheduler or the container runtime for more GPUs");
    }
}

static void report_mismatch(const struct probe *probe, struct failure failure,
                            struct findings *findings)
{
    char module[256];
    file_read_short(module, sizeof module, "%s/proc/driver/nvidia/version", system_root());
    module[strcspn(module, "\n")] = '\0';
    ERROR(failure, "%s and the kernel module (%s) are of different driver versions",
          driver_library(probe), module[0] ? module : "version unknown");
}

static void check_driver_library(const struct discovery *d, struct findings *findings)
{
    const struct probe *probe = &d->probe;
    if (probe->error == CUDA_STUB)
        ERROR(failure_of_code(LIBRARY_CUDA, probe->error),
              "%s is the toolkit's link-time stub, not a driver (CUDA error 34)",
              driver_library(probe));
    else if (probe->error == CUDA_OLD_DRIVER && probe->driver_version == 0)
        ERROR(with_cuda_code(CAUSE_NO_DRIVER, probe->error),
              "the driver's library, libcuda.so.1, cannot be loaded (CUDA error 35)");
    else if (probe->error == CUDA_OLD_DRIVER)
        ERROR(with_cuda_code(CAUSE_DRIVER_TOO_OLD, probe->error),
              "the driver supports CUDA %d.%d and this build needs CUDA %d (CUDA error 35)",
              probe->driver_version / 1000, probe->driver_version % 1000 / 10,
              probe->runtime_version / 1000);
    else if (probe->error == CUDA_DRIVER_MISMATCH)
        report_mismatch(probe, failure_of_code(LIBRARY_CUDA, probe->error), findings);
    else if (d->survey.error == NVML_VERSION_MISMATCH)
        report_mismatch(probe, failure_of_code(LIBRARY_NVML, d->survey.error), findings);
}

static bool lacks_kernel_module(const struct discovery *d)
{
    const bool has_library = d->probe.driver_version > 0;
    if (!has_library || !d->survey.error || system_count("/proc/driver/nvidia"))
        return false;
    return d->probe.error == CUDA_NO_DEVICE || d->survey.error == NVML_DRIVER_NOT_LOADED;
}

/* True if it found a cause that makes the later checks pointless. */
static bool check_platform(const struct discovery *d, struct findings *findings)
{
    const char *exposed = getenv("NVIDIA_VISIBLE_DEVICES");
    const bool driver_works = d->survey.count > 0 || system_count("/dev/nvidia[0-9]*") > 0;
    if (system_in_container() && !driver_works && (pci_list_gpus(NULL, 0) || exposed))
        ERROR(without_code(CAUSE_CONTAINER),
              "this container was given no GPU: it has no /dev/nvidia0, and "
              "NVIDIA_VISIBLE_DEVICES is %s",
              exposed ? exposed : "unset");
    else if (!discovery_has_hardware(d))
        ERROR(without_code(CAUSE_NO_GPU), "there is no NVIDIA GPU on this node's PCI bus");
    else if (lacks_kernel_module(d))
        ERROR(without_code(CAUSE_KERNEL_MODULE),
              "the driver's kernel module is not loaded: there is no /proc/driver/nvidia");
    else
        return false;
    return true;
}

static void check_mig(const struct survey *survey, struct findings *findings)
{
    for (int i = 0; i < survey->whole_count; i++) {
        bool has_instance = false;
        for (int j = survey->whole_count; j < survey->count; j++)
            has_instance |= survey->gpus[j].parent == i;
        if (!survey->gpus[i].mig_enabled || has_instance)
            continue;
        const char *pci = survey->gpus[i].gpu.pci;
        struct finding *finding =
            findings_add(findings, SEVERITY_ERROR, without_code(CAUSE_MIG), pci,
                         "GPU %d (%s) is in MIG mode and has no instance", i, pci);
        finding_set_host_fix(finding,
                             "sudo nvidia-smi -i %d -mig 0  turns it off; sudo nvidia-smi mig -i "
                             "%d -cgi PROFILE -C  makes an instance",
                             i, i);
    }
}

static void check_lost_gpus(const struct survey *survey, struct findings *findings)
{
    static const struct {
        int code;
        const char *state;
    } losses[] = {{NVML_GPU_IS_LOST, "has fallen off the PCI bus"},
                  {NVML_INSUFFICIENT_POWER, "lacks a power cable"},
                  {NVML_RESET_REQUIRED, "needs a reset"}};
    for (int k = 0; k < COUNT_OF(losses); k++) {
        const struct failure failure = failure_of_code(LIBRARY_NVML, losses[k].code);
        if (survey->error == failure.code)
            ERROR(failure, "a GPU %s (NVML error %d)", losses[k].state, failure.code);
        for (int i = 0; i < survey->whole_count; i++)
            if (survey->gpus[i].error == failure.code) /* its address may be unknown, and is "" */
                findings_add(findings, SEVERITY_ERROR, failure, survey->gpus[i].gpu.pci,
                             "GPU %d %s (NVML error %d)", i, losses[k].state, failure.code);
    }
}

static void check_bus(const struct discovery *d, struct findings *findings)
{
    if (d->survey.error || confinement_of(d))
        return;
    char addresses[GPUS_MAX][PCI_MAX];
    const int on_bus = confinement_list_bus(d, addresses);
    if (d->survey.whole_count < on_bus)
        finding_set_host_fix(findings_add(findings, SEVERITY_WARNING, without_code(CAUSE_GPU_COUNT),
                                          NULL,
                                          "the PCI bus has %d GPUs, and the driver has only %d",
                                          on_bus, d->survey.whole_count),
                             "sudo dmesg | grep NVRM  shows why");
}

/* Reports the code with which CUDA failed to list GPUs, unless other errors have explained it. */
static void report_cuda_error(const struct probe *probe, bool other_errors,
                              struct findings *findings)
{
    const struct failure failure = failure_of_code(LIBRARY_CUDA, probe->error);
    const bool no_other_check_finds_it = failure.cause == CAUSE_FABRIC_MANAGER ||
                                         failure.cause == CAUSE_FORWARD_COMPATIBILITY ||
                                         failure.cause == CAUSE_MPS;
    if (other_errors && !no_other_check_finds_it)
        return;
    const bool known = failure.cause != CAUSE_CUDA_ERROR;
    ERROR(failure, "%s (CUDA error %d)",
          known ? failure_advice(failure, false).meaning : probe->error_text, probe->error);
}

void diagnose_access(const struct discovery *d, struct findings *findings)
{
    const int errors_before = findings_at_least(findings, SEVERITY_ERROR);
    const bool has_gpus = d->probe.gpu_count > 0;
    if (!has_gpus) {
        check_scheduler(findings);
        if (check_platform(d, findings))
            return;
        check_permissions(&d->survey, findings);
        check_cgroup(&d->survey, findings);
        if (d->probe.error == CUDA_UNKNOWN && !system_count("/dev/nvidia-uvm"))
            ERROR(with_cuda_code(CAUSE_UVM_MODULE, d->probe.error),
                  "/dev/nvidia-uvm is missing (CUDA error 999)");
    }
    check_helpers(d, findings);
    check_driver_library(d, findings);
    check_mig(&d->survey, findings);
    check_lost_gpus(&d->survey, findings);
    if (has_gpus) {
        check_other_gpus(&d->survey, findings);
        check_bus(d, findings);
    }
    diagnose_list(d, findings);
    if (!has_gpus)
        report_cuda_error(&d->probe, findings_at_least(findings, SEVERITY_ERROR) > errors_before,
                          findings);
}
