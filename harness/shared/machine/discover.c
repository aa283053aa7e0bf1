#include "shared/machine/discover.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/text.h"
#include "shared/machine/mps_control.h"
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

struct outcome ask_helper(const char *const *argv, const struct environment *environment,
                          double seconds, void *answer, size_t bytes)
{
    struct outcome outcome = {ANSWER_CRASHED, ""};
    struct process_result result;
    int fd = memfd_create("answer", MFD_CLOEXEC);
    if (access(argv[0], F_OK) != 0) {
        outcome.answer = ANSWER_NOT_BUILT;
        TEXT_SET(outcome.detail, "%s", argv[0]);
    } else if (process_run(argv, environment, "", fd, seconds, &result) != STATUS_OK) {
        TEXT_SET(outcome.detail, "%s", failure_text());
    } else if (pread(fd, answer, bytes, 0) == (ssize_t)bytes) {
        outcome.answer = ANSWER_GIVEN;
    } else if (result.timed_out) {
        outcome.answer = ANSWER_HUNG;
        TEXT_SET(outcome.detail, "no answer in %g s", seconds);
    } else if (library_missing(result.output, outcome.detail, sizeof outcome.detail)) {
        outcome.answer = ANSWER_UNLOADABLE;
    } else {
        process_describe_end(result.wait_status, outcome.detail, sizeof outcome.detail);
        if (result.output[0])
            TEXT_ADD(outcome.detail, ": %s", result.output);
    }
    if (outcome.answer != ANSWER_GIVEN)
        memset(answer, 0, bytes);
    file_close(&fd);
    return outcome;
}

struct outcome discover_survey(double seconds, struct survey *survey)
{
    char path[PATH_MAX];
    program_own_path("gpubench-helper", path, sizeof path);
    struct outcome outcome =
        ask_helper((const char *[]){path, "survey", NULL}, NULL, seconds, survey, sizeof *survey);
    if (outcome.answer != ANSWER_GIVEN)
        survey->error = NVML_LIBRARY_NOT_FOUND;
    return outcome;
}

static void ask_worker(struct discovery *discovery, const char *visible, double seconds,
                       struct probe *probe)
{
    char path[PATH_MAX];
    worker_path(discovery->backend, path, sizeof path);
    do {
        struct environment environment = worker_environment(discovery);
        environment_set(&environment, "CUDA_VISIBLE_DEVICES", visible);
        discovery->probed = ask_helper((const char *[]){path, "probe", NULL}, &environment, seconds,
                                       probe, sizeof *probe);
        environment_free(&environment);
    } while (discovery->probed.answer == ANSWER_UNLOADABLE &&
             library_path_extend(discovery->probed.detail, discovery->library_path,
                                 sizeof discovery->library_path));
}

/* Most drivers show a process one MIG device, however many the list names; ask for each. */
static void probe_mig_list(struct discovery *discovery, double seconds)
{
    struct probe *all = &discovery->probe, *one = allocate(1, sizeof *one);
    for (int i = 0; i < discovery->list.count && (i == 0 || all->gpu_count == i); i++) {
        ask_worker(discovery, discovery->survey.gpus[discovery->list.gpus[i]].gpu.uuid, seconds,
                   one);
        if (i == 0 || one->gpu_count == 0)
            *all = *one;
        else
            all->gpus[all->gpu_count++] = one->gpus[0];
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
    d->list_name = *devices ? "--devices" : visible ? "CUDA_VISIBLE_DEVICES" : NULL;
    TEXT_SET(d->list_text, "%s", visible ? visible : "");
    return d;
}

struct discovery *discover_cuda(const char *devices, double seconds)
{
    struct discovery *d = discover_list(devices);
    const char *visible = d->list_name ? d->list_text : NULL;
    library_path_start(d->library_path, sizeof d->library_path);
    d->surveyed = discover_survey(seconds, &d->survey);
    visible_parse(visible, &d->survey, &d->list);
    const bool all_mig_devices = !visible && d->survey.count > d->survey.whole_count;
    if (all_mig_devices) {
        d->list.count = 0;
        for (int i = 0; i < d->survey.count && d->list.count < GPUS_MAX; i++)
            if (!d->survey.gpus[i].error && !d->survey.gpus[i].mig_enabled)
                d->list.gpus[d->list.count++] = i;
    }
    if (all_mig_devices || (d->list.count > 1 && d->survey.gpus[d->list.gpus[0]].parent >= 0))
        probe_mig_list(d, seconds);
    else
        ask_worker(d, visible, seconds, &d->probe);

    for (int i = 0; i < d->probe.gpu_count; i++) {
        struct gpu *gpu = &d->probe.gpus[i];
        const struct installed_gpu *known = survey_find(&d->survey, gpu->uuid);
        gpu->free_bytes = gpu_free_bytes(gpu, known);
        if (!known)
            continue;
        TEXT_SET(gpu->uuid, "%s", known->gpu.uuid);
        gpu->link_generation = known->gpu.link_generation;
        gpu->link_width = known->gpu.link_width;
    }
    return d;
}

void discover_without_cuda(struct discovery *d)
{
    if (d->probed.answer != ANSWER_NOT_BUILT && d->probed.answer != ANSWER_UNLOADABLE)
        return;
    for (int i = 0; i < d->list.count; i++)
        d->probe.gpus[d->probe.gpu_count++] = d->survey.gpus[d->list.gpus[i]].gpu;
    if (d->survey.count > 0)
        d->probed.answer = ANSWER_GIVEN;
}

enum status discover_cpu(double seconds, struct discovery *discovery)
{
    discovery->backend = BACKEND_CPU;
    discovery->library_path[0] = '\0';
    ask_worker(discovery, NULL, seconds, &discovery->probe);
    const char *detail = discovery->probed.detail;
    switch (discovery->probed.answer) {
    case ANSWER_GIVEN:
        return STATUS_OK;
    case ANSWER_NOT_BUILT:
        return FAIL(STATUS_ENVIRONMENT, "%s is missing; it belongs beside gpubench", detail);
    case ANSWER_UNLOADABLE:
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
    return discovery->probe.gpu_count > 0 || discovery->survey.count > 0 ||
           (discovery->probe.driver_version > 0 && discovery->probe.error != CUDA_NO_DEVICE) ||
           discovery->probed.answer == ANSWER_HUNG || discovery->surveyed.answer == ANSWER_HUNG ||
           system_gpus_on_bus() > 0 || system_count("/dev/nvidia[0-9]*") > 0;
}
