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
#include "shared/machine/system.h"

enum { CUDA_STUB = 34, CUDA_OLD_DRIVER = 35, CUDA_DRIVER_MISMATCH = 803, CUDA_UNKNOWN = 999 };

#define ERROR(...) findings_add(findings, SEVERITY_ERROR, __VA_ARGS__)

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

/* How to ask for GPUs, if this is a scheduler's job; else NULL. */
static const char *scheduler_request(const struct discovery *d)
{
    static const struct {
        const char *variable, *request;
    } schedulers[] = {
        {"SLURM_JOB_ID", SLURM_REQUEST},
        {"PBS_JOBID", PBS_REQUEST},
        {"LSB_JOBID", "bsub -gpu num=1"},
        {"FLUX_JOB_ID", "flux run --gpus-per-task=1"},
        {"_CONDOR_JOB_AD", "request_gpus = 1 in the submit file"},
        {"SGE_JOB_SPOOL_DIR", "qsub -l with your site's GPU resource"},
    };
    for (int i = 0; i < COUNT_OF(schedulers); i++)
        if (getenv(schedulers[i].variable))
            return schedulers[i].request;
    return strcmp(d->list_text, "NoDevFiles") == 0 ? SLURM_REQUEST : NULL;
}

/* Advises a list, or with "" none. In a scheduler's job the variable may be all that keeps the job
 * off other jobs' GPUs, so there no other list is ever advised. */
static void advise_list(const struct discovery *d, const char *list, char *fix, size_t size)
{
    const bool option = d->list_name[0] == '-';
    const char *request = scheduler_request(d);
    if (request)
        text_format(fix, size,
                    "ask the scheduler for the GPUs, as in: %s. %s: any other list may name other "
                    "jobs' GPUs",
                    request,
                    option ? "Leave out --devices"
                           : "Keep CUDA_VISIBLE_DEVICES as the scheduler sets it");
    else if (*list)
        text_format(fix, size, "%s%s",
                    option ? "--devices " : "export CUDA_VISIBLE_DEVICES=", list);
    else
        text_format(fix, size, "%s",
                    option ? "choose from: nvidia-smi -L" : "unset CUDA_VISIBLE_DEVICES");
}

static int first_in_mig_mode(const struct survey *survey)
{
    for (int i = 0; i < survey->whole_count; i++)
        if (survey->gpus[i].mig_enabled)
            return i;
    return -1;
}

/* The driver has given another GPU than nvidia-smi's numbers would, at that entry of the list. */
static void explain_order(const struct discovery *d, int entry, struct findings *findings)
{
    const char *order = getenv("CUDA_DEVICE_ORDER");
    const int mig = first_in_mig_mode(&d->survey);
    char cause[160], fix[512] = "export CUDA_DEVICE_ORDER=PCI_BUS_ID";
    if (mig >= 0)
        TEXT_SET(cause, "GPU %d (%s) is in MIG mode, which changes CUDA's numbers", mig,
                 d->survey.gpus[mig].gpu.pci);
    else if (order && strcmp(order, "PCI_BUS_ID") == 0)
        TEXT_SET(cause, "CUDA and nvidia-smi number the GPUs differently");
    else
        TEXT_SET(cause, "CUDA numbers the fastest GPU first");
    if (mig >= 0 || (order && strcmp(order, "PCI_BUS_ID") == 0))
        advise_list(d, "UUID,...  with the UUIDs that nvidia-smi -L lists", fix, sizeof fix);
    findings_add(findings, SEVERITY_WARNING, "device-order", fix,
                 "%s: entry %d of %s is GPU %s, where nvidia-smi's numbers would give %s", cause,
                 entry + 1, d->list_name, d->probe.gpus[entry].pci,
                 d->survey.gpus[d->list.gpus[entry]].gpu.pci);
}

void diagnose_list(const struct discovery *d, struct findings *findings)
{
    enum severity severity = d->probe.gpu_count ? SEVERITY_WARNING : SEVERITY_ERROR;
    if (!d->list_name)
        return;
    char fix[512];
    advise_list(d, d->list.suggestion, fix, sizeof fix);

    /* Without NVML's list of GPUs, only the driver's count can show that entries were lost. */
    if (d->list.hides_all)
        findings_add(findings, severity, "visible-list", fix, "%s='%s' hides every GPU",
                     d->list_name, d->list_text);
    else if (d->survey.count > 0 && d->list.problem[0])
        findings_add(findings, severity, "visible-list", fix, "%s='%.200s' leaves %d GPU%s: %s",
                     d->list_name, d->list_text, d->list.count, text_plural(d->list.count),
                     d->list.problem);
    else if (d->probe.gpu_count > 0 && d->probe.gpu_count < visible_entries(d->list_text) &&
             (d->survey.count == 0 || d->probe.gpu_count != d->list.count))
        findings_add(findings, severity, "visible-list", fix,
                     "the driver reads only the first %d of the entries in %s='%.200s'",
                     d->probe.gpu_count, d->list_name, d->list_text);

    for (int i = 0; i < d->probe.gpu_count && i < d->list.count; i++) {
        if (strcmp(d->survey.gpus[d->list.gpus[i]].gpu.pci, d->probe.gpus[i].pci) != 0) {
            explain_order(d, i, findings);
            return;
        }
    }
}

static void check_helpers(const struct discovery *d, struct findings *findings)
{
    const char *detail = d->probed.detail;
    if (d->probed.answer == ANSWER_HUNG || d->surveyed.answer == ANSWER_HUNG)
        ERROR("driver-hang", "sudo dmesg | grep NVRM; a driver that hangs usually needs a reboot",
              "%s hangs in start-up: %s", d->probed.answer == ANSWER_HUNG ? "CUDA" : "NVML",
              d->probed.answer == ANSWER_HUNG ? detail : d->surveyed.detail);
    else if (d->probed.answer == ANSWER_CRASHED)
        ERROR("driver-crash", "sudo dmesg | grep NVRM; reinstall the driver if it recurs",
              "the worker crashed in start-up, listing the GPUs: it %s", detail);
    else if (d->probed.answer == ANSWER_NOT_BUILT)
        ERROR("no-cuda-backend",
              "install the CUDA toolkit (12 or 13) and NCCL (or set NCCL_HOME, or: pip install "
              "nvidia-nccl-cu13), then run scripts/quickstart again",
              "this gpubench was built without its CUDA backend: %s is missing", detail);
    else if (d->probed.answer == ANSWER_UNLOADABLE)
        ERROR(
            "library-missing",
            text_starts(detail, "libnccl")
                ? "install libnccl2, or set NCCL_HOME, or: pip install nvidia-nccl-cu13 (or -cu12)"
                : "install that release of the CUDA toolkit, or set CUDA_HOME to it",
            "the CUDA worker cannot load %s", detail);
}

static void check_scheduler(struct findings *findings)
{
    const char *slurm = getenv("SLURM_JOB_ID"), *pbs = getenv("PBS_JOBID");
    const char *pbs_gpus = getenv("NGPUS") ? getenv("NGPUS") : getenv("PBS_NGPUS");
    if (slurm && !getenv("SLURM_JOB_GPUS") && !getenv("SLURM_STEP_GPUS") &&
        !getenv("SLURM_GPUS_ON_NODE"))
        ERROR("slurm-allocation", "ask for GPUs: " SLURM_REQUEST, "Slurm job %s was given no GPU",
              slurm);
    else if (pbs && !getenv("PBS_GPUFILE") && (!pbs_gpus || strcmp(pbs_gpus, "0") == 0))
        ERROR("pbs-allocation", "ask for GPUs: " PBS_REQUEST,
              "PBS job %s shows no sign of having been given a GPU", pbs);
}

/* `group` is the device file's, or "GID" if that is not known. */
static void advise_group(const char *group, char *fix, size_t size)
{
    if (system_in_container())
        text_format(fix, size,
                    "start the container in the group of /dev/nvidia*: docker run --group-add %s, "
                    "podman run --group-add keep-groups, or supplementalGroups in Kubernetes. If "
                    "SELinux denies it: --security-opt label=disable",
                    group);
    else
        text_format(fix, size,
                    "join the group of /dev/nvidia*: sudo usermod -aG %s $USER  and log in again",
                    group);
}

/* access() answers as open() would, cgroups included, and does not wake the driver. */
static void check_device_files(const struct survey *survey, struct findings *findings)
{
    char pattern[PATH_MAX], denied[256] = "", blocked[256] = "", group[16] = "GID", fix[512];
    glob_t found;
    TEXT_SET(pattern, "%s/dev/nvidia{ctl,-uvm,[0-9]*}", system_root());
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++) {
            const char *path = found.gl_pathv[i];
            struct stat info;
            int error = access(path, R_OK | W_OK) == 0 ? 0 : errno;
            if (error == EPERM && !blocked[0])
                TEXT_SET(blocked, "opening %s is not permitted, whatever its mode", path);
            if (error == EACCES && !denied[0] && stat(path, &info) == 0) {
                TEXT_SET(denied, "%s has mode %03o and group %u, which leaves this user out", path,
                         info.st_mode & 0777, info.st_gid);
                TEXT_SET(group, "%u", info.st_gid);
            }
        }
        globfree(&found);
    }
    advise_group(group, fix, sizeof fix);
    if (denied[0] || nvml_said(survey, NVML_NO_PERMISSION))
        ERROR("permissions", fix, "%s",
              denied[0] ? denied : "this user may not open the GPU's device file (NVML error 4)");
    if (blocked[0] || nvml_said(survey, NVML_OPERATING_SYSTEM))
        ERROR("cgroup",
              "ask the scheduler or the container runtime for the GPU (srun --gres=gpu:1, docker "
              "run --gpus all); restart a container that has lost it",
              "a device cgroup denies the GPU: %s", blocked[0] ? blocked : "NVML error 17");
}

static void check_driver_library(const struct discovery *d, struct findings *findings)
{
    const struct probe *probe = &d->probe;
    char kernel[256];
    file_read_short(kernel, sizeof kernel, "%s/proc/driver/nvidia/version", system_root());
    kernel[strcspn(kernel, "\n")] = '\0';
    if (probe->error == CUDA_STUB)
        ERROR("stub-library", "remove the stubs directory from LD_LIBRARY_PATH",
              "%s is the toolkit's link-time stub, not a driver (CUDA error 34)",
              driver_library(probe));
    else if (probe->error == CUDA_OLD_DRIVER && probe->driver_version == 0)
        ERROR("no-driver",
              system_in_container()
                  ? "the driver's libraries come from the host: docker run --gpus all with "
                    "NVIDIA_DRIVER_CAPABILITIES=compute,utility, or apptainer --nv"
                  : "install NVIDIA's driver: sudo apt install nvidia-driver (Debian), sudo "
                    "ubuntu-drivers install (Ubuntu)",
              "the driver's library, libcuda.so.1, cannot be loaded (CUDA error 35)");
    else if (probe->error == CUDA_OLD_DRIVER)
        ERROR("driver-too-old",
              "install a newer driver (CUDA 12 needs 525, CUDA 13 needs 580), or rebuild with an "
              "older toolkit",
              "the driver supports CUDA %d.%d and this build needs CUDA %d (CUDA error 35)",
              probe->driver_version / 1000, probe->driver_version % 1000 / 10,
              probe->runtime_version / 1000);
    else if (probe->error == CUDA_DRIVER_MISMATCH || d->survey.error == NVML_VERSION_MISMATCH)
        ERROR("driver-mismatch",
              system_in_container()
                  ? "remove the image's own libcuda and libnvidia-ml, so that the host's are used; "
                    "if nvidia-smi fails on the host too, reboot the host"
                  : "sudo reboot  (usually the driver was upgraded while loaded)",
              "%s and the kernel module (%s) are of different driver versions",
              driver_library(probe), kernel[0] ? kernel : "version unknown");
}

/* True if nothing further down can be judged. */
static bool check_platform(const struct discovery *d, struct findings *findings)
{
    const char *exposed = getenv("NVIDIA_VISIBLE_DEVICES");
    bool driver_works = d->survey.count > 0 || system_count("/dev/nvidia[0-9]*") > 0;
    if (system_in_container() && !driver_works && (system_gpus_on_bus() || exposed)) {
        ERROR("container",
              "docker run --gpus all, apptainer --nv, or in Kubernetes a limit of nvidia.com/gpu",
              "this container was given no GPU: it has no /dev/nvidia0, and "
              "NVIDIA_VISIBLE_DEVICES is %s",
              exposed ? exposed : "unset");
        return true;
    }
    if (!discovery_has_hardware(d)) {
        ERROR("no-gpu", "run on a GPU node; lspci -d 10de: lists NVIDIA's devices",
              "there is no NVIDIA GPU on this node's PCI bus");
        return true;
    }
    if (d->survey.error && d->probe.driver_version > 0 && !system_count("/proc/driver/nvidia") &&
        (d->probe.error == CUDA_NO_DEVICE || d->survey.error == NVML_DRIVER_NOT_LOADED)) {
        ERROR("kernel-module", "sudo modprobe nvidia  (with Secure Boot it must be signed)",
              "the driver's kernel module is not loaded: there is no /proc/driver/nvidia");
        return true;
    }
    return false;
}

static void check_mig(const struct survey *survey, struct findings *findings)
{
    for (int i = 0; i < survey->whole_count; i++) {
        bool has_instance = false;
        for (int j = survey->whole_count; j < survey->count; j++)
            has_instance |= survey->gpus[j].parent == i;
        char fix[160];
        TEXT_SET(fix,
                 "sudo nvidia-smi -i %d -mig 0  turns it off; sudo nvidia-smi mig -i %d -cgi "
                 "PROFILE -C  makes an instance",
                 i, i);
        if (survey->gpus[i].mig_enabled && !has_instance)
            ERROR("mig", fix, "GPU %d (%s) is in MIG mode and has no instance", i,
                  survey->gpus[i].gpu.pci);
    }
}

void diagnose_access(const struct discovery *d, struct findings *findings)
{
    const int errors_before = findings_at_least(findings, SEVERITY_ERROR);
    if (d->probe.gpu_count == 0) {
        check_scheduler(findings);
        if (check_platform(d, findings))
            return;
        check_device_files(&d->survey, findings);
        if (d->probe.error == CUDA_UNKNOWN && !system_count("/dev/nvidia-uvm"))
            ERROR("uvm-module", "sudo nvidia-modprobe -u -c 0",
                  "/dev/nvidia-uvm is missing (CUDA error 999)");
    }
    check_helpers(d, findings);
    check_driver_library(d, findings);
    check_mig(&d->survey, findings);
    for (int i = 0; i < d->survey.whole_count; i++)
        if (d->survey.gpus[i].error == NVML_GPU_IS_LOST)
            ERROR("off-the-bus", "sudo dmesg | grep 'Xid.*79'; power-cycle the node",
                  "GPU %d has fallen off the PCI bus (NVML error 15)", i);
    if (d->probe.gpu_count > 0 && nvml_said(&d->survey, NVML_NO_PERMISSION)) {
        char fix[512];
        advise_group("GID", fix, sizeof fix);
        findings_add(findings, SEVERITY_WARNING, "permissions", fix,
                     "this user may not open the device files of some of the GPUs (NVML error 4)");
    }
    if (d->probe.gpu_count > 0 && nvml_said(&d->survey, NVML_OPERATING_SYSTEM))
        findings_add(findings, SEVERITY_NOTE, "cgroup",
                     "ask the scheduler or the container runtime for more GPUs",
                     "a device cgroup keeps some of the node's GPUs from this job (NVML error 17)");
    diagnose_list(d, findings);

    bool explained = findings_at_least(findings, SEVERITY_ERROR) > errors_before;
    if (d->probe.gpu_count == 0 &&
        (!explained || (d->probe.error >= CUDA_SYSTEM_NOT_READY && d->probe.error <= 811 &&
                        d->probe.error != CUDA_DRIVER_MISMATCH)))
        diagnose_code(d->probe.error, "", d->probe.error_text, findings);
}
