/* gpubench exec: any program, placed as a rank of `run` would be. It never starts MPI, since the
 * program may want to. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rank/cluster/guard.h"
#include "rank/commands/exec/exec.h"
#include "rank/commands/exec/supervise.h"
#include "rank/launch/local.h"
#include "rank/leases/lease.h"
#include "rank/options/commands.h"
#include "rank/placement/copy_place.h"
#include "shared/base/files.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "shared/machine/launcher.h"
#include "shared/machine/mps_control.h"

struct execution {
    struct arguments arguments;
    struct launcher launcher;
    struct environment original; /* before hwloc's settings were added to ours */
    struct local_node node;
    int lease_fd;
    struct guard guard;
    char mps_pipes[PATH_MAX];

    int ranks, first, count; /* of the node's ranks, this process runs `count` from `first` */
    struct placement_rules rules;
    struct place *places;
    bool own_cpus; /* the launcher has given this rank CPUs of its own */
    struct copy *copies;
};

static enum status check_options(const struct execution *e)
{
    const struct options *o = &e->arguments.options;
    if (!*e->arguments.rest)
        return FAIL(STATUS_USAGE, "exec needs a command: gpubench exec [options] -- COMMAND...");
    if (!o->leased_gpus && (o->wait || o->min_free_bytes))
        return FAIL(STATUS_USAGE, "--wait and --min-free-memory are about a lease: add --gpus N");
    if (!o->mps && (o->client_thread_percentage || o->mps_memory_bytes))
        return FAIL(STATUS_USAGE, "the MPS limits need --mps");
    if (e->launcher.name && o->np > 0)
        return FAIL(STATUS_USAGE, "%s has started the ranks; leave --np out", e->launcher.name);
    /* Ranks that each took a lease could wait for each other for ever. */
    if (o->leased_gpus && (e->launcher.local_size > 1 || e->launcher.local_rank > 0))
        return FAIL(STATUS_USAGE, "take one lease around the launcher: gpubench exec --gpus N -- "
                                  "mpirun -np N gpubench exec -- COMMAND");
    if (e->launcher.name && e->launcher.local_rank < 0)
        return FAIL(STATUS_ENVIRONMENT, "the launcher does not give a local rank; set LOCAL_RANK");
    if (e->launcher.local_rank >= LANES_MAX / GPUS_MAX ||
        e->launcher.local_size > LANES_MAX / GPUS_MAX)
        return FAIL(STATUS_ENVIRONMENT, "%s reports more than %d ranks on this node",
                    e->launcher.name, LANES_MAX / GPUS_MAX);
    return STATUS_OK;
}

static void count_copies(struct execution *e)
{
    const struct options *o = &e->arguments.options;
    const struct rank_inventory *own = &e->node.inventory;
    const int wanted_ranks = local_rank_count(o, own->gpu_count, CPU_COUNT(&own->allowed));
    e->rules = (struct placement_rules){.gpus_per_rank = o->gpus_per_rank,
                                        .bind = o->binding == BIND_AUTO};
    e->ranks = e->count = o->np && !e->launcher.name ? wanted_ranks : 1;
    if (o->leased_gpus && (!o->np || e->launcher.name)) {
        e->rules.gpus_per_rank = o->leased_gpus; /* one copy gets the whole lease */
    } else if (e->launcher.name) {
        e->first = e->launcher.local_rank;
        e->ranks = e->launcher.local_size > 0 ? e->launcher.local_size : wanted_ranks;
        if (e->ranks <= e->first)
            e->ranks = e->first + 1;
    }
}

/* True if this rank may use fewer CPUs than its launcher may. */
static bool is_bound_by_launcher(const struct execution *e)
{
    cpu_set_t launchers, common;
    if (!e->launcher.name || !hwloc_topology_is_thissystem(e->node.topology) ||
        sched_getaffinity(e->launcher.pid, sizeof launchers, &launchers) != 0)
        return false;
    CPU_AND(&common, &launchers, &e->node.inventory.allowed);
    return !CPU_EQUAL(&common, &launchers);
}

static void make_copy(const struct execution *e, int rank, struct copy *copy)
{
    const struct options *o = &e->arguments.options;
    const struct rank_inventory *own = &e->node.inventory;
    const struct place *places = &e->places[rank * e->rules.gpus_per_rank];
    const bool binds =
        e->rules.bind && !e->own_cpus && hwloc_topology_is_thissystem(e->node.topology);
    struct copy_place place = {0};
    for (int i = 0; i < e->rules.gpus_per_rank; i++)
        copy_place_add(&place, &places[i], binds);
    for (int i = 0; o->rotate && i < own->gpu_count; i++)
        copy_place_add_gpu(&place, own->gpus[(places->visible_index + i) % own->gpu_count].uuid);

    *copy = (struct copy){.environment = environment_copy(e->original.entries),
                          .cpus = place.cpus,
                          .numa_node = place.numa_node};
    words_add_all(&copy->command, e->arguments.rest);
    if (o->replace_rank)
        words_replace(&copy->command, PLACEHOLDER_RANK,
                      e->launcher.name && e->launcher.rank >= 0 ? e->launcher.rank : rank);
    copy_place_export(&place, e->launcher.name ? e->launcher.local_rank : rank,
                      e->launcher.local_size > 0 ? e->launcher.local_size : e->ranks,
                      &copy->environment);
    if (o->mps) {
        environment_set(&copy->environment, "CUDA_MPS_PIPE_DIRECTORY", e->mps_pipes);
        mps_limit_client(&copy->environment, o->client_thread_percentage, o->mps_memory_bytes,
                         visible_entries(place.gpus));
    }
}

/* Ranks of one launcher that see the same GPUs share a daemon. */
static enum status start_mps(struct execution *e)
{
    const struct rank_inventory *own = &e->node.inventory;
    char devices[VISIBLE_TEXT_MAX] = "", name[48];
    if (own->gpu_count == 0 || !mps_installed())
        return FAIL(STATUS_ENVIRONMENT, "--mps needs %s",
                    own->gpu_count ? MPS_CONTROL " on PATH" : "an NVIDIA GPU");
    for (int i = 0; i < own->gpu_count; i++)
        text_list_once(devices, sizeof devices, own->gpus[i].uuid);
    TEXT_SET(name, "%d-%08x", (int)e->launcher.pid, text_hash(devices));
    TRY(e->launcher.name ? guard_share(&e->guard, name) : guard_start(&e->guard));
    TEXT_SET(e->mps_pipes, GUARDIAN_MPS_PIPES_FORMAT, e->guard.directory);
    if (guard_order(&e->guard, GUARDIAN_START_MPS, devices, NULL, 0) == STATUS_OK)
        return STATUS_OK;
    char why[FAILURE_TEXT_MAX], logs[PATH_MAX] = "";
    TEXT_SET(why, "%s", failure_text());
    guard_order(&e->guard, GUARDIAN_STOP_MPS_KEEP_LOGS, "", logs, sizeof logs);
    return FAIL(STATUS_ENVIRONMENT, "the MPS daemon did not start: %s%s%s", why,
                logs[0] ? "\nIts logs are kept in " : "", logs);
}

static enum status prepare(struct execution *e)
{
    const struct options *o = &e->arguments.options;
    const bool prints_warnings = e->launcher.local_rank <= 0;
    TRY(local_open(o, prints_warnings, &e->node));
    if (o->leased_gpus && e->node.inventory.gpu_count && e->node.discovery->survey.count == 0)
        return FAIL(STATUS_ENVIRONMENT,
                    "a lease needs NVML (libnvidia-ml.so.1), to see which GPUs are idle");
    const struct lease_request request = {.gpus = o->leased_gpus,
                                          .min_free_bytes = o->min_free_bytes,
                                          .wait = o->wait,
                                          .survey_seconds = o->timeout_seconds};
    if (o->leased_gpus)
        TRY(lease_take(request, e->node.topology, &e->node.inventory, &e->lease_fd));
    count_copies(e);
    e->own_cpus = is_bound_by_launcher(e);
    TRY(local_place(&e->node, e->ranks, e->rules, &e->places));
    char losses[FAILURE_TEXT_MAX] = "";
    if (prints_warnings && !e->own_cpus)
        setup_describe_losses(e->places, e->ranks * e->rules.gpus_per_rank, losses, sizeof losses);
    if (losses[0])
        log_message("warning: %s", text_trim(losses));
    if (e->launcher.local_rank == 0 && e->ranks > 1 &&
        launcher_ranks_differ(&e->launcher, "NCCL_IB_HCA"))
        log_message("warning: " HCA_WARNING);
    if (o->mps)
        TRY(start_mps(e));
    e->copies = allocate((size_t)e->count, sizeof *e->copies);
    for (int i = 0; i < e->count; i++)
        make_copy(e, e->first + i, &e->copies[i]);
    return STATUS_OK;
}

/* CUDA carries on without a word when it cannot reach the daemon. A server starts for the first
 * client and stays after the last, so without one there never was a client. */
static void warn_if_mps_unused(const struct execution *e)
{
    pid_t servers[MPS_PIDS_MAX];
    if (e->launcher.local_rank <= 0 && mps_servers(e->mps_pipes, servers) == 0)
        log_message("warning: %s has ended and no process has attached to MPS, so --mps and its "
                    "limits had no effect on it. Either it did not use CUDA, or it could not reach "
                    "the CUDA_MPS_PIPE_DIRECTORY that it was given, as from inside a container.",
                    e->arguments.rest[0]);
}

/* Returns a wait status. If there is nothing to supervise, the command replaces this process. */
static int start_command(struct execution *e)
{
    const struct options *o = &e->arguments.options;
    if (e->count == 1 && !o->leased_gpus && !o->mps && !o->max_seconds)
        return W_EXITCODE(copy_become(e->copies), 0);
    const struct supervision how = {.max_seconds = o->max_seconds,
                                    .lease_fd = e->lease_fd,
                                    .mps_pipes = o->mps ? e->mps_pipes : NULL};
    const int end = copies_supervise(e->copies, e->count, e->arguments.rest, how);
    if (o->mps && end == 0)
        warn_if_mps_unused(e);
    return end;
}

enum status exec_main(const struct invocation *invocation)
{
    struct execution *e = allocate(1, sizeof *e);
    e->launcher = launcher_detect();
    if (e->launcher.rank == 0 && e->launcher.local_rank < 0 && e->launcher.size <= 1)
        e->launcher.name = NULL; /* a step of one task, such as an interactive shell */
    e->original = environment_copy(environ);
    e->lease_fd = -1;
    enum status status = arguments_parse(invocation->command, invocation->words, &e->arguments);
    const bool helps = status == STATUS_OK && e->arguments.options.help;
    if (status == STATUS_OK && !helps)
        status = check_options(e);
    /* Every rank finds the same mistake in its options. Rank 0 says so before any other fails. */
    const bool quiet = (status != STATUS_OK || helps) && e->launcher.rank > 0;
    if (status == STATUS_OK && !helps)
        status = prepare(e);

    int end = W_EXITCODE((int)status, 0);
    if (quiet)
        sleep(helps ? 0 : 2);
    else if (helps)
        command_print_help(COMMAND_EXEC);
    else if (status != STATUS_OK)
        log_message("%s", failure_text());
    else
        end = start_command(e);

    guard_stop(&e->guard);
    file_close(&e->lease_fd);
    for (int i = 0; e->copies && i < e->count; i++) {
        environment_free(&e->copies[i].environment);
        words_free(&e->copies[i].command);
    }
    free(e->copies);
    free(e->places);
    local_close(&e->node);
    environment_free(&e->original);
    arguments_free(&e->arguments);
    free(e);
    return (enum status)pass_on_end(end);
}
