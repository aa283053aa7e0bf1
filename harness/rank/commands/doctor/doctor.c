/* gpubench doctor: every rank examines what it can see, and rank 0 gives one account. */
#include "rank/commands/doctor/doctor.h"
#include "pure/judge/health/summary.h"
#include "pure/render/terminal.h"
#include "rank/launch/examination.h"
#include "rank/launch/job_start.h"
#include "shared/base/clock.h"

static enum status doctor_job(struct job_start *start)
{
    const struct cluster *cluster = &start->cluster;
    cJSON *account = cJSON_CreateObject();
    const struct options *options = &start->arguments.options;
    start->setup.discovery = discover_cuda(options->devices, options->timeout_seconds);
    const enum status own =
        examine_rank(cluster, start->setup.discovery, options->timeout_seconds, account);
    const unsigned seen = cluster_combine(cluster, 1U << own, clock_seconds());
    cJSON *accounts = cluster_gather_json(cluster, account);
    cJSON_Delete(account);
    start->explained = true;
    if (!accounts)
        return STATUS_OK;

    cJSON *summary = doctor_summarise(accounts);
    if (options->json)
        json_print(summary);
    else
        doctor_print(summary);
    const bool healthy = json_is(summary, "status", "ok");
    cJSON_Delete(summary);
    cJSON_Delete(accounts);
    if (seen & (1U << STATUS_WRONG))
        return STATUS_WRONG;
    if (seen & (1U << STATUS_FAULT))
        return STATUS_FAULT;
    return healthy ? STATUS_OK : STATUS_ENVIRONMENT;
}

enum status doctor_main(const struct invocation *invocation)
{
    return with_job(invocation, doctor_job);
}
