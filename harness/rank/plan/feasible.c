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
    enum transport asked = (enum transport)plan->options->transport;
    bool shared = m->usage.most_on_device > 1;
    bool needs_host = m->layout->backend == BACKEND_CPU || shared || any_mig(m);
    const struct workload_info *info = &workload_catalog[m->workload];
    if (!info->collective && !(info->trains && m->lanes > 1))
        m->transport = TRANSPORT_NONE;
    else if (asked == TRANSPORT_NONE)
        m->transport = needs_host ? TRANSPORT_MPI : TRANSPORT_NCCL;
    else
        m->transport = asked == TRANSPORT_NCCL_SHARED && !shared ? TRANSPORT_NCCL : asked;
}

static void check_transport(struct measurement *m)
{
    const struct lane *lanes = m->layout->lanes;
    if (m->transport == TRANSPORT_NONE)
        return;
    if (m->lanes == 1)
        SKIP(m, "one rank has no communication; a collective needs two ranks or more: start more, "
                "with --np 2 or mpirun");
    else if (measurement_runs_in_ranks(m) &&
             lanes[0].place.owner == lanes[m->lanes - 1].place.owner &&
             m->usage.most_on_device == 1)
        SKIP(m, "these ranks are lanes of one MPI process, so MPI would carry nothing");
    else if (m->transport == TRANSPORT_MPI)
        return;
    else if (m->layout->backend == BACKEND_CPU)
        SKIP(m, "NCCL needs GPUs, and this run is on the CPU: use --transport mpi");
    else if (any_mig(m))
        SKIP(m, "NCCL does not support MIG devices: use --transport mpi");
    else if (m->transport == TRANSPORT_NCCL && m->usage.most_on_device > 1)
        SKIP(m, "NCCL refuses two ranks on one GPU: use --transport mpi or nccl-shared");
    else if (m->transport == TRANSPORT_NCCL_SHARED && m->mode == MODE_SINGLE)
        SKIP(m, "nccl-shared needs a process for each rank: use --modes multi,mps");
}

static void check_dtype(struct measurement *m, const struct lane *lane)
{
    static const int needs[DTYPE_COUNT] = {[DTYPE_TF32] = 80, [DTYPE_BF16] = 80, [DTYPE_FP8] = 89};
    const struct workload_info *info = &workload_catalog[m->workload];
    const struct gpu *gpu = &lane->place.gpu;
    if (info->collective)
        return;
    if (info->trains && m->dtype != DTYPE_F32 &&
        (m->dtype != DTYPE_BF16 || m->layout->backend == BACKEND_CPU))
        SKIP(m, "training is in f32, and on GPUs also in bf16");
    else if (m->dtype > DTYPE_FP8)
        SKIP(m, "%s is a type of the collectives only", dtype_names[m->dtype]);
    else if (m->dtype != DTYPE_F32 && !info->any_dtype && !info->trains)
        SKIP(m, "the %s variant is f32 only: use --variants vendor", info->variant);
    else if (m->layout->backend == BACKEND_CPU && m->dtype != DTYPE_F32 && m->dtype != DTYPE_F64)
        SKIP(m, "%s needs a GPU; the CPU backend has f32 and f64", dtype_names[m->dtype]);
    else if (m->layout->backend == BACKEND_CUDA && gpu->capability < needs[m->dtype])
        SKIP(m, "%s needs compute capability %d.%d, and the %s has %d.%d", dtype_names[m->dtype],
             needs[m->dtype] / 10, needs[m->dtype] % 10, gpu->name, gpu->capability / 10,
             gpu->capability % 10);
}

static void check_host_collective(struct measurement *m, enum collective kind)
{
    const bool small_float = !dtype_is_integer(m->dtype) && dtype_bytes(m->dtype) < 4;
    if (collective_reduces(kind) && small_float)
        SKIP(m, "MPI cannot reduce %s: it needs NCCL, and a GPU for each rank",
             dtype_names[m->dtype]);
    else if (m->collective.op > OP_MIN)
        SKIP(m, "MPI has no %s: it needs NCCL, and a GPU for each rank",
             reduction_names[m->collective.op]);
    else if (m->collective.graph_steps || m->collective.registration)
        SKIP(m, "graphs and registered buffers need NCCL, and a GPU for each rank");
    /* A rank's lanes are on one node, so those before it there are the only ones to look at. */
    const struct lane *lanes = m->layout->lanes;
    for (int i = 0; m->grouping && i < m->lanes; i++) {
        for (int j = i - lanes[i].local_index; j < i; j++) {
            const int a = m->grouping->members[i].group, b = m->grouping->members[j].group;
            if (lanes[i].place.owner == lanes[j].place.owner && a != b && a >= 0 && b >= 0)
                SKIP(m, "on the mpi transport, an MPI rank cannot be in two groups: leave out "
                        "--gpus-per-rank");
        }
    }
}

void plan_check_collective(struct measurement *m)
{
    const enum collective kind = workload_catalog[m->workload].kind;
    const bool fp8 = m->dtype == DTYPE_FP8 || m->dtype == DTYPE_FP8_E5M2;
    for (int i = 0; i < m->lanes; i++) {
        const struct member member = measurement_member(m, i);
        if (member.group >= 0 && m->collective.root >= member.ranks)
            SKIP(m, "there is no root %d among %d ranks", m->collective.root, member.ranks);
        if (fp8 && collective_reduces(kind) && m->layout->lanes[i].place.gpu.capability < 90)
            SKIP(m, "NCCL reduces fp8 only on compute capability 9.0 and later");
    }
    if (m->transport == TRANSPORT_MPI)
        check_host_collective(m, kind);
    if (m->collective.in_place && !collective_works_in_place(kind))
        SKIP(m, "%s has no defined result in place: use --placement out-of-place",
             workload_catalog[m->workload].name);
    else if (m->collective.graph_steps && m->streams > 1)
        SKIP(m, "a graph is recorded from one stream: use --streams 1");
    else if (m->grouping && m->grouping->count == 0)
        SKIP(m, "no %s group has two ranks in this job", grouping_names[m->grouping->kind]);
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

static void check_mode(struct measurement *m, const struct lane *lane)
{
    const char *host = lane->node.host;
    const bool exclusive = lane->place.gpu.compute_mode == COMPUTE_EXCLUSIVE;
    const bool site_daemon = lane->node.site_mps_servers >= 0;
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
    else if (m->mode == MODE_SINGLE && lane->local_index == 0 && mig_beside_others(m->layout, lane))
        SKIP(m,
             "one process cannot count on driving a MIG device and another: use --modes multi,mps");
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
}

void plan_check_feasible(struct measurement *m)
{
    const struct lane *lanes = m->layout->lanes;
    const struct workload_info *info = &workload_catalog[m->workload];
    if (info->needs_gpu && m->layout->backend == BACKEND_CPU)
        SKIP(m, "%s needs a GPU, and this run is on the CPU", info->name);
    else if (info->in_pairs && m->usage.most_devices_on_node < 2)
        SKIP(m, "copies between GPUs need two GPUs on a node");
    for (int i = 0; i < m->lanes && !m->skip[0]; i++) {
        check_dtype(m, &lanes[i]);
        check_mode(m, &lanes[i]);
    }
    if (!m->skip[0])
        check_transport(m);
    if (!m->skip[0] && info->collective)
        plan_check_collective(m);
}
