#include "shared/machine/discover.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/text.h"
#include "shared/machine/mps_control.h"
#include "shared/machine/pci.h"
#include "shared/machine/system.h"

/* Exhausting an integrated GPU's memory freezes the machine, where another GPU would only refuse
 * the allocation. So one part in this many is left to the system and to CUDA's context. */
enum { INTEGRATED_MARGIN_PARTS = 8 };

void worker_path(enum backend backend, char *path, size_t size)
{
    program_own_path(backend == BACKEND_CPU ? "gpubench-worker-cpu" : "gpubench-worker-cuda", path,
                     size);
}

struct environment worker_environment(const struct discovery *discovery)
{
    struct environment environment = environment_copy(environ);
    if (discovery->library_path[0])
        environment_set(&environment, "LD_LIBRARY_PATH", discovery->library_path);
    environment_set(&environment, "CUDA_MPS_PIPE_DIRECTORY", MPS_NO_DAEMON);
    environment_set(&environment, "OPENBLAS_NUM_THREADS", "1");
    environment_set(&environment, "OMP_PROC_BIND", "false"); /* threads keep their lane's CPUs */
    environment_set(&environment, "OMP_THREAD_LIMIT", NULL);
    environment_set(&environment, "OMP_DYNAMIC", NULL);
    return environment;
}

struct helper_result run_helper(const char *const *argv, const struct environment *environment,
                                double seconds, void *reply, size_t bytes)
{
    struct helper_result helper = {.end = HELPER_CRASHED};
    struct process_result result;
    int fd = memfd_create("reply", MFD_CLOEXEC);
    struct environment tied = environment_copy(environment ? environment->entries : environ);
    char parent[16];
    TEXT_SET(parent, "%d", (int)getpid());
    environment_set(&tied, PARENT_VARIABLE, parent);
    if (access(argv[0], F_OK) != 0) {
        helper.end = HELPER_NOT_BUILT;
        TEXT_SET(helper.detail, "%s", argv[0]);
    } else if (process_run(argv, &tied, "", fd, seconds, &result) != STATUS_OK) {
        TEXT_SET(helper.detail, "%s", failure_text());
    } else if (pread(fd, reply, bytes, 0) == (ssize_t)bytes) {
        helper.end = HELPER_REPLIED;
    } else if (process_was_signalled(result.wait_status, result.timed_out)) {
        helper.end = result.timed_out ? HELPER_HUNG : HELPER_CRASHED;
        helper.signalled = true;
        process_describe_end(result.wait_status, helper.detail, sizeof helper.detail);
    } else if (result.timed_out) {
        helper.end = HELPER_HUNG;
        TEXT_SET(helper.detail, "no answer in %g s", seconds);
    } else if (library_missing(result.output, helper.detail, sizeof helper.detail)) {
        helper.end = HELPER_UNLOADABLE;
    } else {
        process_describe_end(result.wait_status, helper.detail, sizeof helper.detail);
        if (result.output[0])
            TEXT_ADD(helper.detail, ": %s", result.output);
    }
    if (helper.end != HELPER_REPLIED)
        memset(reply, 0, bytes);
    file_close(&fd);
    environment_free(&tied);
    return helper;
}

struct helper_result discover_survey(double seconds, struct survey *survey)
{
    char path[PATH_MAX];
    program_own_path("gpubench-helper", path, sizeof path);
    struct helper_result helper =
        run_helper((const char *[]){path, "survey", NULL}, NULL, seconds, survey, sizeof *survey);
    if (helper.end != HELPER_REPLIED)
        survey->error = NVML_LIBRARY_NOT_FOUND;
    return helper;
}

/* Tries again for as long as it finds a folder with the library that the worker misses. */
static void probe_in_worker(struct discovery *discovery, const char *visible, double seconds,
                            struct probe *probe)
{
    char path[PATH_MAX];
    worker_path(discovery->backend, path, sizeof path);
    do {
        struct environment environment = worker_environment(discovery);
        environment_set(&environment, "CUDA_VISIBLE_DEVICES", visible);
        discovery->probed = run_helper((const char *[]){path, "probe", NULL}, &environment, seconds,
                                       probe, sizeof *probe);
        environment_free(&environment);
    } while (discovery->probed.end == HELPER_UNLOADABLE &&
             library_path_extend(discovery->probed.detail, discovery->library_path,
                                 sizeof discovery->library_path));
}

/* Most drivers show a process one MIG device, however many the list names; ask for each. */
static void probe_mig_list(struct discovery *discovery, double seconds)
{
    struct probe *all = &discovery->probe, *one = allocate(1, sizeof *one);
    for (int i = 0; i < discovery->list.count; i++) {
        probe_in_worker(discovery, discovery->survey.gpus[discovery->list.gpus[i]].gpu.uuid,
                        seconds, one);
        if (i == 0 || one->gpu_count == 0)
            *all = *one; /* the libraries, or the error */
        else
            all->gpus[all->gpu_count++] = one->gpus[0];
        if (all->gpu_count != i + 1)
            break;
    }
    free(one);
}

const struct installed_gpu *survey_find(const struct survey *survey, const char *uuid)
{
    const size_t prefix = strlen("GPU-"); /* or "MIG-" */
    for (int i = 0; i < survey->count; i++)
        if (!survey->gpus[i].error && strcmp(survey->gpus[i].gpu.uuid + prefix, uuid + prefix) == 0)
            return &survey->gpus[i];
    return NULL;
}

uint64_t gpu_free_bytes(const struct gpu *gpu, const struct installed_gpu *known)
{
    if (gpu->integrated) { /* NVML has no figures for it, or ones that ignore the page cache */
        const uint64_t host = system_free_bytes(), pool = host - host / INTEGRATED_MARGIN_PARTS;
        return pool < gpu->memory_bytes ? pool : gpu->memory_bytes;
    }
    return known && known->gpu.memory_bytes ? known->gpu.free_bytes : gpu->memory_bytes;
}

struct discovery *discover_list(const char *devices)
{
    struct discovery *d = allocate(1, sizeof *d);
    const char *visible = *devices ? devices : getenv("CUDA_VISIBLE_DEVICES");
    d->backend = BACKEND_CUDA;
    if (*devices)
        d->list_name = "--devices";
    else if (visible)
        d->list_name = "CUDA_VISIBLE_DEVICES";
    TEXT_SET(d->list_text, "%s", visible ? visible : "");
    return d;
}

struct discovery *discover_cuda(const char *devices, double seconds)
{
    struct discovery *d = discover_list(devices);
    const char *visible = d->list_name ? d->list_text : NULL;
    library_path_start(d->library_path, sizeof d->library_path);
    d->timeout_seconds = seconds;
    d->surveyed = discover_survey(seconds, &d->survey);
    visible_parse(visible, &d->survey, &d->list);
    const bool all_mig_devices = !visible && d->survey.count > d->survey.whole_count;
    if (all_mig_devices) {
        d->list.count = 0;
        for (int i = 0; i < d->survey.count && d->list.count < GPUS_MAX; i++)
            if (!d->survey.gpus[i].error && !d->survey.gpus[i].mig_enabled)
                d->list.gpus[d->list.count++] = i;
    }
    const bool names_mig_devices = d->list.count > 1 && d->survey.gpus[d->list.gpus[0]].parent >= 0;
    if (all_mig_devices || names_mig_devices)
        probe_mig_list(d, seconds);
    else
        probe_in_worker(d, visible, seconds, &d->probe);

    for (int i = 0; i < d->probe.gpu_count; i++) {
        struct gpu *gpu = &d->probe.gpus[i];
        const struct installed_gpu *known = survey_find(&d->survey, gpu->uuid);
        gpu->free_bytes = gpu_free_bytes(gpu, known);
        if (!known)
            continue;
        TEXT_SET(gpu->uuid, "%s", known->gpu.uuid);
        TEXT_SET(gpu->serial, "%s", known->gpu.serial);
        TEXT_SET(gpu->vbios, "%s", known->gpu.vbios);
        gpu->link_generation = known->gpu.link_generation;
        gpu->link_width = known->gpu.link_width;
        gpu->nvlinks = known->gpu.nvlinks;
        TEXT_SET(gpu->nvlink_domain, "%s", known->gpu.nvlink_domain);
    }
    return d;
}

void discover_without_cuda(struct discovery *d)
{
    if (d->probed.end != HELPER_NOT_BUILT && d->probed.end != HELPER_UNLOADABLE)
        return;
    for (int i = 0; i < d->list.count; i++)
        d->probe.gpus[d->probe.gpu_count++] = d->survey.gpus[d->list.gpus[i]].gpu;
    if (d->survey.count > 0)
        d->probed.end = HELPER_REPLIED;
}

enum status discover_cpu(double seconds, struct discovery *discovery)
{
    discovery->backend = BACKEND_CPU;
    discovery->library_path[0] = '\0';
    probe_in_worker(discovery, NULL, seconds, &discovery->probe);
    const char *detail = discovery->probed.detail;
    switch (discovery->probed.end) {
    case HELPER_REPLIED:
        return STATUS_OK;
    case HELPER_NOT_BUILT:
        return FAIL(STATUS_ENVIRONMENT, "%s is missing; it belongs beside gpubench", detail);
    case HELPER_UNLOADABLE:
        return FAIL(STATUS_ENVIRONMENT, "the CPU worker cannot load %s; install it", detail);
    default:
        return FAIL(STATUS_FAULT, "the CPU worker failed in start-up: %s", detail);
    }
}

bool discovery_list_is_option(const struct discovery *discovery)
{
    return discovery->list_name && strcmp(discovery->list_name, "--devices") == 0;
}

bool discovery_has_hardware(const struct discovery *discovery)
{
    const struct probe *probe = &discovery->probe;
    if (probe->gpu_count > 0 || discovery->survey.count > 0)
        return true;
    if (probe->driver_version > 0 && probe->error != CUDA_NO_DEVICE)
        return true;
    if (discovery->probed.end == HELPER_HUNG || discovery->surveyed.end == HELPER_HUNG)
        return true;
    return pci_list_gpus(NULL, 0) > 0 || system_count("/dev/nvidia[0-9]*") > 0;
}
