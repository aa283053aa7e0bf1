/* What cannot run on this layout, with the reason and the remedy. */
#include "rank/plan/plan.h"
#include "shared/base/text.h"
#include "shared/machine/mps_control.h"

#define SKIP(m, ...) (void)TEXT_SET((m)->skip, __VA_ARGS__)

static bool any_mig(const struct measurement *m)
{
    for (int i = 0; i < m->lanes; i++)
        if (lane_is_mig(&m->layout->lanes[i]))
            return true;
    return false;
}

void plan_choose_transport(const struct plan *plan, struct measurement *m)
{
    const struct workload *workload = workload_at(m->workload);
    const enum transport asked = (enum transport)plan->options->transport;
    const bool shared = m->usage.most_on_device > 1;
    const bool needs_host = m->layout->backend == BACKEND_CPU || shared || any_mig(m);
    const bool communicates =
        workload->needs_two_ranks || (workload->teamwork == WORKS_AND_SUMS && m->lanes > 1);
    if (!communicates)
        m->transport = TRANSPORT_NONE;
    else if (asked == TRANSPORT_NONE)
        m->transport = needs_host ? TRANSPORT_MPI : TRANSPORT_NCCL;
    else if (asked == TRANSPORT_NCCL_SHARED && !shared)
        m->transport = TRANSPORT_NCCL;
    else
        m->transport = asked;
}

/* This and check_mode give the options of run that would help, or NULL. */
static const char *check_nccl(struct measurement *m)
{
    if (m->layout->backend == BACKEND_CPU) {
        SKIP(m, "NCCL needs GPUs, and this run is on the CPU");
        return "--transport mpi";
    }
    if (any_mig(m)) {
        SKIP(m, "NCCL does not support MIG devices");
        return "--transport mpi";
    }
    if (m->transport == TRANSPORT_NCCL && m->usage.most_on_device > 1) {
        SKIP(m, "NCCL refuses two ranks on one GPU");
        return "--transport mpi or nccl-shared";
    }
    if (m->transport == TRANSPORT_NCCL_SHARED && m->mode == MODE_SINGLE) {
        SKIP(m, "nccl-shared needs a process for each rank");
        return "--modes multi,mps";
    }
    return NULL;
}

static void check_ranks(struct measurement *m)
{
    const struct lane *lanes = m->layout->lanes;
    const bool one_process = lanes[0].place.owner == lanes[m->lanes - 1].place.owner;
    if (workload_at(m->workload)->needs_two_ranks && m->lanes == 1)
        SKIP(m, "one rank has no communication; a collective needs two ranks or more: %s",
             m->layout->count > 1 ? "ask for them with --ranks"
                                  : "start more, with --np 2 or mpirun");
    else if (measurement_runs_in_ranks(m) && one_process && m->usage.most_on_device == 1)
        SKIP(m,
             "one MPI process drives all these GPUs (--gpus-per-rank), so MPI would carry nothing");
}

static bool splits_an_mpi_rank(const struct measurement *m)
{
    /* A rank's lanes are on one node, so only the node's earlier lanes need a look. */
    const struct lane *lanes = m->layout->lanes;
    for (int i = 0; i < m->lanes; i++) {
        for (int j = i - lanes[i].local_index; j < i; j++) {
            const int a = m->grouping->members[i].group, b = m->grouping->members[j].group;
            if (lanes[i].place.owner == lanes[j].place.owner && a != b && a >= 0 && b >= 0)
                return true;
        }
    }
    return false;
}

void plan_check_workload(struct measurement *m)
{
    const struct workload *workload = workload_at(m->workload);
    if (m->grouping && m->grouping->count == 0)
        SKIP(m, "no %s group has two ranks in this job", grouping_name(m->grouping->kind));
    else if (m->grouping && m->transport == TRANSPORT_MPI && splits_an_mpi_rank(m))
        SKIP(
            m,
            "on the mpi transport, an MPI rank cannot be in two groups: leave out --gpus-per-rank");
    for (int i = 0; workload->applies && i < m->lanes && !m->skip[0]; i++) {
        const struct task task = measurement_settings(m, i);
        const struct hardware hardware = measurement_hardware(m, i);
        if (workload->applies(&task, &hardware) != STATUS_OK)
            SKIP(m, "%s", failure_text());
    }
}

static bool mig_beside_others(const struct layout *layout, const struct lane *first)
{
    bool mig = false, others = false;
    for (const struct lane *l = first;
         l < layout->lanes + layout->count && lanes_share_node(l, first); l++) {
        mig |= lane_is_mig(l);
        others |= l->place.device != first->place.device;
    }
    return mig && others;
}

static const char *check_mode(struct measurement *m, const struct lane *lane)
{
    const char *host = lane->node.host;
    const bool exclusive = lane->place.gpu.compute_mode == COMPUTE_EXCLUSIVE;
    const bool site_daemon = lane->node.site_mps_servers >= 0;
    if (m->mode == MODE_SINGLE && lane->local_index == 0 && mig_beside_others(m->layout, lane)) {
        SKIP(m, "one process cannot count on driving a MIG device and another");
        return "--modes multi,mps";
    }
    if (m->mode == MODE_MPS && m->layout->backend == BACKEND_CPU)
        SKIP(m, "MPS needs an NVIDIA GPU, and this run is on the CPU");
    else if (m->mode == MODE_MPS && !lane->node.mps_installed)
        SKIP(m,
             MPS_CONTROL " is not on PATH on %s: it comes with the driver, in the package "
                         "nvidia-cuda-mps or nvidia-compute-utils",
             host);
    else if (!lane->leader_can_open &&
             (m->mode == MODE_SINGLE || (m->mode == MODE_MPS && !site_daemon)))
        SKIP(m, CONFINED_FORMAT, host);

    else if (m->mode != MODE_MPS && exclusive && lane->node.site_mps_servers > 0)
        SKIP(m,
             "the site's MPS server on %s holds GPU %s in exclusive mode, so only mps can run: "
             "ask for a job without MPS",
             host, lane->place.gpu.pci);
    else if (m->mode == MODE_MULTI && exclusive && lane->place.sharer_index > 0)
        SKIP(m,
             "GPU %s on %s is in exclusive-process mode, so processes cannot share it without "
             "MPS: an administrator can run nvidia-smi -c DEFAULT",
             lane->place.gpu.pci, host);
    return NULL;
}

void plan_check_feasible(struct measurement *m, bool advise)
{
    const char *options = NULL;
    for (int i = 0; i < m->lanes && !m->skip[0]; i++)
        options = check_mode(m, &m->layout->lanes[i]);
    if (!m->skip[0])
        check_ranks(m);
    if (!m->skip[0] && transport_is_nccl(m->transport))
        options = check_nccl(m);
    if (!m->skip[0])
        plan_check_workload(m);
    if (options && advise)
        TEXT_ADD(m->skip, ": use %s", options);
}
