/* gpubench doctor: every rank examines what it can see, and rank 0 gives one account. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/start.h"
#include "verdict/diagnosis.h"
#include "verdict/summary.h"

/* A GPU is tried by the first rank that sees it: two at once could trip over exclusive mode. */
static void choose_own_gpus(const struct cluster *cluster, const struct probe *probe, bool *own)
{
    char uuids[GPUS_MAX][UUID_MAX] = {{0}};
    char(*all)[UUID_MAX] = allocate((size_t)cluster->local_size, sizeof uuids);
    for (int i = 0; i < probe->gpu_count; i++)
        TEXT_SET(uuids[i], "%s", probe->gpus[i].uuid);
    cluster_combine(cluster, 0, clock_seconds());
    MPI_Allgather(uuids, sizeof uuids, MPI_CHAR, all, sizeof uuids, MPI_CHAR, cluster->node);
    for (int i = 0; i < probe->gpu_count; i++) {
        own[i] = true;
        for (int j = 0; j < cluster->local_rank * GPUS_MAX; j++)
            own[i] &= strcmp(all[j], uuids[i]) != 0;
    }
    free(all);
}

static void add_versions(cJSON *versions, const struct discovery *d)
{
    json_add_text(versions, "driver", d->survey.driver_version);
    for (int i = 0; i < d->probe.library_count && d->probe.gpu_count; i++)
        if (strcmp(d->probe.libraries[i].name, "cuda_driver") != 0)
            json_add_text(versions, d->probe.libraries[i].name, d->probe.libraries[i].version);
    json_add_text(versions, "gpubench", GPUBENCH_VERSION);
}

static void add_findings(cJSON *list, const struct findings *findings)
{
    static const char *const severities[] = {"note", "warning", "error"};
    for (const struct finding *f = findings->items; f < findings->items + findings->count; f++) {
        cJSON *out = json_add_object(list, NULL);
        json_add_text(out, "severity", severities[f->severity]);
        json_add_text(out, "cause", f->cause);
        json_add_text(out, "evidence", f->evidence);
        json_add_text(out, "fix", f->fix);
    }
}

static enum status examine(struct job_start *start, cJSON *account)
{
    const struct options *options = &start->arguments.options;
    const struct discovery *d = start->setup.discovery =
        discover_cuda(options->devices, options->timeout_seconds);
    struct findings findings = {0};
    bool own[GPUS_MAX] = {0}, healthy[GPUS_MAX] = {0};
    choose_own_gpus(&start->cluster, &d->probe, own);
    diagnose_access(d, &findings);
    for (int i = 0; i < d->probe.gpu_count; i++)
        if (own[i] && survey_find(&d->survey, d->probe.gpus[i].uuid))
            diagnose_gpu(survey_find(&d->survey, d->probe.gpus[i].uuid), &findings);
    for (int i = 0; d->probe.gpu_count == 0 && i < d->list.count; i++)
        diagnose_gpu(&d->survey.gpus[d->list.gpus[i]], &findings);
    enum status status = STATUS_OK;
    if (d->probe.gpu_count)
        status = diagnose_by_kernel(d, own, options->timeout_seconds, healthy, &findings);
    if (discovery_has_hardware(d))
        diagnose_limits(&findings);
    if (!status &&
        (findings_have(&findings, "driver-hang") || findings_have(&findings, "driver-crash")))
        status = STATUS_FAULT;

    json_add_text(account, "host", start->cluster.host);
    add_versions(json_add_object(account, "versions"), d);
    cJSON *gpus = cJSON_AddArrayToObject(account, "gpus");
    for (int i = 0; i < d->probe.gpu_count; i++) {
        if (!own[i])
            continue;
        cJSON *gpu = json_add_object(gpus, NULL);
        json_add_text(gpu, "name", d->probe.gpus[i].name);
        json_add_text(gpu, "uuid", d->probe.gpus[i].uuid);
        json_add_text(gpu, "pci", d->probe.gpus[i].pci);
        cJSON_AddBoolToObject(gpu, "kernel_ran", healthy[i]);
    }
    add_findings(cJSON_AddArrayToObject(account, "findings"), &findings);
    findings_free(&findings);
    return status;
}

static enum status doctor_job(struct job_start *start)
{
    const struct cluster *cluster = &start->cluster;
    cJSON *account = cJSON_CreateObject();
    const unsigned seen = cluster_combine(cluster, 1U << examine(start, account), clock_seconds());
    cJSON *accounts = cluster_gather_json(cluster, account);
    cJSON_Delete(account);
    start->explained = true;
    if (!accounts)
        return STATUS_OK;

    cJSON *summary = doctor_summarise(accounts);
    (start->arguments.options.json ? json_print : doctor_print)(summary);
    const bool healthy = json_is(summary, "status", "ok");
    cJSON_Delete(summary);
    cJSON_Delete(accounts);
    return seen & 1U << STATUS_WRONG   ? STATUS_WRONG
           : seen & 1U << STATUS_FAULT ? STATUS_FAULT
           : healthy                   ? STATUS_OK
                                       : STATUS_ENVIRONMENT;
}

static enum status doctor_main(const struct invocation *invocation)
{
    return with_job(invocation, doctor_job);
}

const struct command_entry doctor_command = {
    "doctor", "say why a GPU cannot be used, and what fixes it", NULL,
    "It runs a kernel on each GPU and changes nothing. Under a launcher it covers every node. It "
    "exits 0 only if it found no error.",
    doctor_main};
