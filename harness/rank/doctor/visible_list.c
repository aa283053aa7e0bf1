/* What is wrong with CUDA_VISIBLE_DEVICES or --devices. */
#include <stdlib.h>
#include <string.h>

#include "rank/doctor/diagnosis.h"
#include "shared/base/text.h"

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

/* Advises that list, or with "" to have no list. In a scheduler's job, the variable may be all that
 * keeps the job off other jobs' GPUs, so there it advises asking the scheduler instead. */
static void advise_list(const struct discovery *d, const char *list, struct finding *finding)
{
    const bool option = discovery_list_is_option(d);
    const char *request = scheduler_request(d);
    if (request)
        finding_set_fix(finding,
                        "ask the scheduler for the GPUs, as in: %s. %s: any other list may name "
                        "other jobs' GPUs",
                        request,
                        option ? "Leave out --devices"
                               : "Keep CUDA_VISIBLE_DEVICES as the scheduler sets it");
    else if (*list)
        finding_set_fix(finding, "%s%s",
                        option ? "--devices " : "export CUDA_VISIBLE_DEVICES=", list);
    else
        finding_set_fix(finding, "%s",
                        option ? "choose from: nvidia-smi -L" : "unset CUDA_VISIBLE_DEVICES");
}

static int first_in_mig_mode(const struct survey *survey)
{
    for (int i = 0; i < survey->whole_count; i++)
        if (survey->gpus[i].mig_enabled)
            return i;
    return -1;
}

/* At that entry of the list, CUDA gave another GPU than nvidia-smi's numbers would. */
static void explain_order(const struct discovery *d, int entry, struct findings *findings)
{
    const char *order = getenv("CUDA_DEVICE_ORDER");
    const bool in_bus_order = order && strcmp(order, "PCI_BUS_ID") == 0;
    const int mig = first_in_mig_mode(&d->survey);
    char why[160];
    if (mig >= 0)
        TEXT_SET(why, "GPU %d (%s) is in MIG mode, which changes CUDA's numbers", mig,
                 d->survey.gpus[mig].gpu.pci);
    else if (in_bus_order)
        TEXT_SET(why, "%s", causes[CAUSE_DEVICE_ORDER].meaning);
    else
        TEXT_SET(why, "CUDA numbers the fastest GPU first");
    struct finding *finding = findings_add(
        findings, SEVERITY_WARNING, without_code(CAUSE_DEVICE_ORDER), NULL,
        "%s: entry %d of %s is GPU %s, where nvidia-smi's numbers would give %s", why, entry + 1,
        d->list_name, d->probe.gpus[entry].pci, d->survey.gpus[d->list.gpus[entry]].gpu.pci);
    if (mig >= 0 || in_bus_order) /* setting CUDA_DEVICE_ORDER would not help */
        advise_list(d, "UUID,...  with the UUIDs that nvidia-smi -L lists", finding);
}

/* True if CUDA found fewer GPUs than the list has entries, and NVML's list does not show why. */
static bool driver_dropped_entries(const struct discovery *d)
{
    const int found = d->probe.gpu_count;
    if (found == 0 || found >= visible_entries(d->list_text))
        return false;
    return d->survey.count == 0 || found != d->list.count;
}

static void check_entries(const struct discovery *d, struct findings *findings)
{
    char evidence[sizeof findings->items->evidence];
    if (d->list.hides_all)
        TEXT_SET(evidence, "%s='%s' hides every GPU", d->list_name, d->list_text);
    else if (d->survey.count > 0 && d->list.problem[0])
        TEXT_SET(evidence, "%s='%.200s' leaves %d GPU%s: %s", d->list_name, d->list_text,
                 d->list.count, text_plural(d->list.count), d->list.problem);
    else if (driver_dropped_entries(d))
        TEXT_SET(evidence, "the driver reads only the first %d of the entries in %s='%.200s'",
                 d->probe.gpu_count, d->list_name, d->list_text);
    else
        return;
    const enum severity severity = d->probe.gpu_count ? SEVERITY_WARNING : SEVERITY_ERROR;
    struct finding *finding =
        findings_add(findings, severity, without_code(CAUSE_VISIBLE_LIST), NULL, "%s", evidence);
    advise_list(d, d->list.suggestion, finding);
}

void diagnose_list(const struct discovery *d, struct findings *findings)
{
    if (!d->list_name)
        return;
    check_entries(d, findings);
    for (int i = 0; i < d->probe.gpu_count && i < d->list.count; i++) {
        if (strcmp(d->survey.gpus[d->list.gpus[i]].gpu.pci, d->probe.gpus[i].pci) != 0) {
            explain_order(d, i, findings);
            return;
        }
    }
}
