#include "rank/launch/examination.h"

#include <stdlib.h>
#include <string.h>

#include "rank/doctor/diagnosis.h"
#include "shared/base/clock.h"
#include "shared/base/text.h"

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

enum status examine_rank(const struct cluster *cluster, const struct discovery *d, double seconds,
                         cJSON *account)
{
    struct findings findings = {0};
    bool own[GPUS_MAX] = {0}, healthy[GPUS_MAX] = {0};
    choose_own_gpus(cluster, &d->probe, own);
    if (d->backend == BACKEND_CUDA)
        diagnose_access(d, &findings);
    for (int i = 0; i < d->probe.gpu_count; i++)
        if (own[i] && survey_find(&d->survey, d->probe.gpus[i].uuid))
            diagnose_gpu(survey_find(&d->survey, d->probe.gpus[i].uuid), &findings);
    for (int i = 0; d->probe.gpu_count == 0 && i < d->list.count; i++)
        diagnose_gpu(&d->survey.gpus[d->list.gpus[i]], &findings);
    enum status status = STATUS_OK;
    if (d->probe.gpu_count)
        status = diagnose_by_kernel(d, own, seconds, healthy, &findings);
    if (d->backend == BACKEND_CUDA && discovery_has_hardware(d))
        diagnose_limits(&findings);
    if (!status &&
        (findings_have(&findings, "driver-hang") || findings_have(&findings, "driver-crash")))
        status = STATUS_FAULT;

    json_add_text(account, "host", cluster->host);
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
