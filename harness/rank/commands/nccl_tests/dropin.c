#include "rank/commands/nccl_tests/dropin.h"

#include <inttypes.h>
#include <stdlib.h>

#include "rank/commands/nccl_tests/sheet.h"
#include "rank/launch/runner.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "shared/base/units.h"
#include "shared/machine/launcher.h"

#define LONGEST_SILENCE_SECONDS 600.0

struct dropin {
    struct flags flags;
    struct job_start start;
    struct runner runner;
    struct measurement like; /* what all rows have in common */
    struct sweep sweep;
    struct perf_sheet sheet;
};

int dropin_workload(const char *program)
{
    const char *name = basename(program);
    for (int i = 0; i < workload_count; i++) {
        const char *own = workload_catalog[i].name;
        const bool split = strcmp(own, "allreduce") == 0 || strcmp(own, "allgather") == 0;
        char theirs[64];
        TEXT_SET(theirs, "%s%s_perf", split ? "all_" : "", own + (split ? strlen("all") : 0));
        if (workload_at(i)->teamwork != WORKS_AS_COLLECTIVE || !text_starts(name, theirs))
            continue;
        /* Sites build nccl-tests with NAME_SUFFIX=_mpi. */
        const char *suffix = name + strlen(theirs);
        if (!*suffix || strcmp(suffix, "_mpi") == 0)
            return i;
    }
    return -1;
}

static bool speaks(const struct dropin *d)
{
    return d->start.cluster.rank == 0;
}

static double timeout_of(const struct flags *flags)
{
    return flags->timeout_seconds > 0 ? flags->timeout_seconds : LONGEST_SILENCE_SECONDS;
}

/* NCCL_TESTS_DEVICE leaves this process the GPUs from that index onwards. */
static enum status narrow_devices(const struct flags *flags, struct probe *probe)
{
    const int first = flags->first_device, count = flags->threads * flags->gpus;
    if (first < 0 || flags->on_cpu || probe->gpu_count == 0)
        return STATUS_OK;
    if (first + count > probe->gpu_count)
        return FAIL(STATUS_USAGE,
                    "NCCL_TESTS_DEVICE=%d needs GPUs up to %d, and the process sees %d", first,
                    first + count - 1, probe->gpu_count);
    memmove(probe->gpus, probe->gpus + first, (size_t)count * sizeof *probe->gpus);
    probe->gpu_count = count;
    return STATUS_OK;
}

/* The workers inherit the variable. As with nccl-tests, one that is set already wins. */
static enum status choose_cta_policy(const struct flags *flags, int nccl_version)
{
    static const struct {
        const char *value;
        int first_minor; /* of NCCL 2 */
    } policies[] = {{"0", 0}, {"1", 27}, {"2", 28}};
    if (flags->cta_policy < 0 || !nccl_version)
        return STATUS_OK;
    const int minor = policies[flags->cta_policy].first_minor;
    if (nccl_version < 20000 + 100 * minor)
        return FAIL(STATUS_USAGE, "-x %d needs NCCL 2.%d, and this is 2.%d", flags->cta_policy,
                    minor, nccl_version / 100 % 100);
    setenv("NCCL_CTA_POLICY", policies[flags->cta_policy].value, 0);
    return STATUS_OK;
}

static enum dropin_status place(struct dropin *d)
{
    struct options *options = &d->start.arguments.options;
    struct setup *setup = &d->start.setup;
    options->backend = d->flags.on_cpu ? BACKEND_CPU : BACKEND_CUDA;
    options->gpus_per_rank = d->flags.threads * d->flags.gpus;
    options->threads = 1;
    TEXT_SET(options->cpu_switch, "GPUBENCH_BACKEND=cpu");
    options->timeout_seconds = timeout_of(&d->flags);
    d->start.cluster.patience_seconds = 3 * options->timeout_seconds + 10;
    setup_discover(options, setup);
    enum status status =
        cluster_agree(&d->start.cluster, narrow_devices(&d->flags, &setup->discovery->probe));
    if (status == STATUS_OK)
        status = cluster_agree(&d->start.cluster,
                               choose_cta_policy(&d->flags, setup->discovery->probe.nccl_version));
    if (status == STATUS_OK)
        status = runner_place(&d->runner, &d->start, NULL);
    if (status != STATUS_OK)
        return status == STATUS_USAGE ? DROPIN_CANNOT : DROPIN_CUDA;

    for (struct lane *lane = setup->spread.lanes;
         lane < setup->spread.lanes + setup->spread.count && !d->flags.on_cpu; lane++)
        if (lane->place.sharer_index > 0)
            return FAIL(DROPIN_CANNOT,
                        "%s has too few GPUs: two ranks would share %s, which NCCL refuses.\nNext: "
                        "start fewer processes on it, or lower -g or -t.",
                        lane->node.host, lane->place.gpu.pci);
    return DROPIN_OK;
}

static void form_groups(struct dropin *d, int workload)
{
    struct layout *layout = &d->start.setup.spread;
    const struct flags *f = &d->flags;
    int *colours = allocate((size_t)layout->count, sizeof *colours);
    for (int i = 0; i < layout->count && speaks(d); i++) /* other nodes may lack the variable */
        flags_colour(layout->lanes[i].place.owner, &colours[i]);
    cluster_merge(&d->start.cluster, colours, (size_t)layout->count * sizeof *colours);
    d->runner.plan.groupings = grouping_by_colour(layout, colours);
    free(colours);
    d->like = (struct measurement){.workload = workload,
                                   .size_class = SIZE_GIVEN,
                                   .layout = layout,
                                   .lanes = layout->count,
                                   .streams = 1,
                                   .usage = layout_usage(layout, layout->count),
                                   .transport = f->on_cpu ? TRANSPORT_MPI : TRANSPORT_NCCL,
                                   .grouping = d->runner.plan.groupings,
                                   .extent.bytes = f->least_bytes};
    d->like.collective = (struct collective_settings){
        .blocking = (enum blocking)f->blocking,
        .fused = f->fused > 1 ? f->fused : 0,
        .most_slots = (int)fmin(INT_MAX, (double)f->iterations * f->fused)};
    if (!f->on_cpu) {
        d->like.collective.graph_steps = f->graph_launches ? f->iterations : 0;
        d->like.collective.registration = (enum registration)f->registration;
        d->like.collective.allows_unconfirmed = true; /* the table's comments say so */
    }
}

/* Two buffers and room for NCCL on a GPU; on the CPU, also their staged and private copies. */
static enum dropin_status fit_sizes(struct dropin *d)
{
    uint64_t most = UINT64_MAX;
    for (const struct lane *lane = d->like.layout->lanes;
         lane < d->like.layout->lanes + d->like.lanes; lane++) {
        const uint64_t free = lane->place.gpu.free_bytes,
                       reserve = free / 4 < 4 * GIB ? free / 4 : 4 * GIB;
        const uint64_t own = d->flags.on_cpu
                                 ? lane->node.free_bytes / 8 / (uint64_t)(lane->local_index + 1)
                                 : (free - reserve) / 2;
        most = own < most ? own : most;
    }
    const uint64_t countable =
        (uint64_t)INT_MAX *
        (d->flags.type == ALL ? 1 : dtype_bytes(dropin_types[d->flags.type].dtype));
    const bool by_mpi = d->flags.on_cpu && countable < most;
    most = by_mpi ? countable : most;
    if (d->flags.least_bytes > most)
        return FAIL(DROPIN_BAD_SIZE, "-b is %s, and %s at most %s",
                    format_bytes(d->flags.least_bytes).text,
                    by_mpi ? "MPI's int counts allow" : "the memory holds buffers of",
                    format_bytes(most).text);
    if (d->flags.most_bytes > most && speaks(d))
        printf("#\n# Reducing maxBytes to %" PRIu64 " due to %s limitation\n", most,
               by_mpi ? "MPI's count" : "memory");
    d->flags.most_bytes = d->flags.most_bytes < most ? d->flags.most_bytes : most;
    d->like.collective.sweep_end_bytes = d->flags.most_bytes ? d->flags.most_bytes : 1;
    return DROPIN_OK;
}

static enum dropin_status sweep_sizes(struct dropin *d, struct measurement m, struct row row)
{
    const struct flags *f = &d->flags;
    for (m.extent.bytes = f->least_bytes;;) {
        for (int i = 0; i < 2; i++) {
            m.collective.in_place =
                i && collective_works_in_place(workload_catalog[m.workload].kind);
            const enum dropin_status status = row_measure_cell(&d->sweep, &m, &row.cells[i]);
            if (status != DROPIN_OK)
                return status;
        }
        if (speaks(d))
            perf_row(&d->sheet, &row);
        if (m.extent.bytes == f->most_bytes ||
            (f->factor > 1 ? m.extent.bytes > f->most_bytes / (uint64_t)f->factor
                           : f->step_bytes > f->most_bytes - m.extent.bytes))
            return DROPIN_OK;
        m.extent.bytes =
            f->factor > 1 ? m.extent.bytes * (uint64_t)f->factor : m.extent.bytes + f->step_bytes;
    }
}

/* One flag's values, from `first` up to `end`. */
static struct peers values_of(int given, int count, bool applies)
{
    if (!applies)
        return peers_of(0, 1);
    return given == ALL ? peers_of(0, count) : peers_of(given, 1);
}

/* With `measures` false, only finds out whether anything can run. */
static enum dropin_status sweep_settings(struct dropin *d, bool measures)
{
    const enum collective kind = workload_catalog[d->like.workload].kind;
    const bool shows_op = collective_reduces(kind) || kind == COLLECTIVE_SENDRECV;
    const struct peers types = values_of(d->flags.type, DROPIN_TYPES, true),
                       ops = values_of(d->flags.op, OP_COUNT, shows_op);
    const struct peers roots =
        values_of(d->flags.root, measurement_member(&d->like, 0).ranks, collective_has_root(kind));
    enum dropin_status status = DROPIN_CANNOT;
    for (int type = types.first; type < types.end; type++) {
        for (int op = ops.first; op < ops.end; op++) {
            for (int root = roots.first; root < roots.end; root++) {
                struct measurement m = d->like;
                const struct row row = {.type = dropin_types[type].name,
                                        .op = shows_op ? reduction_names[op] : "none",
                                        .root = collective_has_root(kind) ? root : -1};
                m.dtype = dropin_types[type].dtype;
                m.collective.op = collective_reduces(kind) ? (enum reduction)op : OP_SUM;
                m.collective.root = root;
                plan_check_workload(&m);
                if (m.skip[0])
                    failure_set("%s", m.skip);
                if (m.skip[0] && measures && speaks(d))
                    printf("# Skipping %s %s: %s\n", row.type, row.op, m.skip);
                if (!m.skip[0] &&
                    (status = measures ? sweep_sizes(d, m, row) : DROPIN_OK) != DROPIN_OK)
                    return status;
            }
        }
    }
    return status;
}

static enum dropin_status start_workers(struct dropin *d)
{
    struct session *session = &d->runner.session;
    struct fault fault;
    record_open(&d->runner.record, &d->runner.plan);
    if (runner_connect(&d->runner) != STATUS_OK)
        return DROPIN_INTERNAL;
    if (!session_start(session, &d->like, &fault)) {
        free(fault.blamed);
        return row_explain(&fault);
    }
    int *pids = allocate((size_t)d->like.lanes, sizeof *pids);
    for (int i = 0; i < session->workers.lane_count; i++)
        pids[session->workers.lanes[i].position] = session->workers.lanes[i].pid;
    cluster_merge(session->cluster, pids, (size_t)d->like.lanes * sizeof *pids);
    for (int i = 0; i < d->like.lanes && d->flags.first_device > 0 && !d->flags.on_cpu; i++)
        d->like.layout->lanes[i].place.visible_index += d->flags.first_device;
    if (speaks(d))
        perf_begin(&d->sheet, &d->like, pids, d->start.setup.discovery);
    free(pids);
    return DROPIN_OK;
}

static enum dropin_status measure(struct dropin *d)
{
    enum dropin_status status = start_workers(d);
    if (status != DROPIN_OK)
        return status;
    d->sweep =
        (struct sweep){.session = &d->runner.session,
                       .flags = &d->flags,
                       .group_sums = allocate((size_t)d->like.grouping->count, sizeof(double))};
    for (int left = d->flags.cycles; status == DROPIN_OK && (left > 0 || !d->flags.cycles);
         left -= left > 0)
        status = sweep_settings(d, true);
    char error[FAILURE_TEXT_MAX];
    TEXT_SET(error, "%s", failure_text());
    session_stop(&d->runner.session, status == DROPIN_OK ? STOP_IN_ORDER : STOP_AFTER_FAULT);
    failure_set("%s", error);
    if (status == DROPIN_OK && d->runner.record.errors->child)
        status = FAIL(DROPIN_INTERNAL, "a worker failed while it shut down");
    if (status == DROPIN_OK && speaks(d) &&
        !perf_footer(&d->sheet, &d->sweep, d->like.grouping->count))
        status = FAIL(DROPIN_FAILED, "%s",
                      d->sweep.failed_checks ? "some results are wrong"
                                             : "the average is under 0.9 of NCCL_TESTS_MIN_BW");

    free(d->sweep.group_sums);
    return status;
}

static enum dropin_status run_job(struct dropin *d, int workload, enum dropin_status parsed)
{
    const struct cluster *cluster = &d->start.cluster;
    if (cluster_start(&d->start.cluster, timeout_of(&d->flags)) != STATUS_OK)
        return DROPIN_USAGE;
    /* The environment may be bad on only some ranks. */
    enum dropin_status status = (enum dropin_status)cluster_agree(cluster, (enum status)parsed);
    if (status != DROPIN_OK)
        return status;
    /* Under mpirun, variables reach other nodes only with -x. */
    MPI_Bcast(&d->flags.on_cpu, sizeof d->flags.on_cpu, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (cluster_agree(cluster, speaks(d) ? perf_open(&d->sheet, d->start.argv) : STATUS_OK))
        return DROPIN_USAGE;
    if ((status = place(d)) != DROPIN_OK)
        return status;
    form_groups(d, workload);
    if ((status = fit_sizes(d)) != DROPIN_OK || (status = sweep_settings(d, false)) != DROPIN_OK)
        return status;
    return measure(d);
}

int dropin_main(int workload, char **argv)
{
    struct dropin *d = allocate(1, sizeof *d);
    const struct launcher launcher = launcher_detect();
    enum dropin_status status = flags_parse(argv, &d->flags);
    d->start.argv = argv;
    d->runner.base.listener = -1;
    d->sheet = (struct perf_sheet){.program = basename(argv[0]), .flags = &d->flags};
    if (status == DROPIN_OK && d->flags.help && launcher.rank <= 0)
        flags_print_help(d->sheet.program);
    const bool joins = status == DROPIN_OK ? !d->flags.help : launcher.name != NULL;
    if (joins)
        status = run_job(d, workload, status);
    if (status != DROPIN_OK && speaks(d))
        log_message("%s", failure_text());
    if (perf_close(&d->sheet, status == DROPIN_OK ? NULL : failure_text()) != STATUS_OK) {
        log_message("%s", failure_text());
        status = status == DROPIN_OK ? DROPIN_USAGE : status; /* as if it could not be opened */
    }
    runner_close(&d->runner);
    if (joins)
        status = (enum dropin_status)cluster_finish(&d->start.cluster, (enum status)status);
    setup_free(&d->start.setup);
    free(d);
    return (int)status;
}
