#include "placement/launcher.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"

struct variables {
    const char *name, *rank, *size, *local_rank, *local_size;
};

/* In the order in which they usually nest, innermost first. */
static const struct variables launchers[] = {
    {"torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {"Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MVAPICH", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK",
     "MV2_COMM_WORLD_LOCAL_SIZE"},
    {"Hydra", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"PALS", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
    {"PALS", "PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE"},
    {"Flux", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID", NULL},
    {"Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", NULL},
};

static int number(const char *variable)
{
    const char *text = variable ? getenv(variable) : NULL;
    int64_t value = -1;
    return text && parse_integer(text, 0, INT_MAX, &value) == STATUS_OK ? (int)value : -1;
}

/* SLURM_STEP_TASKS_PER_NODE reads "2(x3),1". */
static int slurm_local_size(void)
{
    const char *list = getenv("SLURM_STEP_TASKS_PER_NODE");
    long node = number("SLURM_NODEID");
    for (char *end = NULL; list && node >= 0; list = strchr(end, ',')) {
        long tasks = strtol(list + (*list == ','), &end, 10);
        node -= text_starts(end, "(x") ? strtol(end + 2, &end, 10) : 1;
        if (node < 0)
            return tasks > 0 && tasks <= INT_MAX ? (int)tasks : -1;
    }
    return -1;
}

/* How many ancestors in a row were started with this variable's present value. The launcher that
 * set its variable last has the fewest. */
static int generations_with(const char *variable)
{
    char entry[128], path[64];
    TEXT_SET(entry, "%s=%s", variable, getenv(variable));
    int generations = 0;
    struct process_info info = {.parent = getppid()};
    for (bool found = true; found && info.parent > 1; generations += found) {
        char *block = NULL;
        size_t length = 0;
        TEXT_SET(path, "/proc/%d/environ", (int)info.parent);
        found = false;
        if (file_read(path, 16 * MIB, &block, &length) != STATUS_OK)
            break;
        for (size_t at = 0; at < length && !found; at += strlen(block + at) + 1)
            found = strcmp(block + at, entry) == 0;
        free(block);
        if (!process_inspect(info.parent, &info))
            break;
    }
    return generations;
}

/* A batch script, or a shell in a step of one task, has Slurm's variables but is not a rank. */
static bool slurm_launched(void)
{
    return number("SLURM_STEP_NUM_TASKS") > 1 || number("SLURM_LOCALID") > 0 ||
           number("SLURM_PROCID") > 0;
}

struct launcher launcher_detect(void)
{
    const struct variables *inner = NULL;
    for (const struct variables *v = launchers; v < launchers + COUNT_OF(launchers); v++) {
        if (number(v->local_rank) < 0 || (strcmp(v->name, "Slurm") == 0 && !slurm_launched()))
            continue;
        if (!inner || generations_with(v->local_rank) < generations_with(inner->local_rank))
            inner = v;
    }
    if (!inner && (number("PMIX_RANK") >= 0 || number("PMI_RANK") >= 0))
        return (struct launcher){"a PMI launcher",
                                 number(getenv("PMI_RANK") ? "PMI_RANK" : "PMIX_RANK"),
                                 number("PMI_SIZE"), -1, -1};
    if (!inner)
        return (struct launcher){NULL, -1, -1, -1, -1};
    return (struct launcher){
        inner->name, number(inner->rank), number(inner->size), number(inner->local_rank),
        strcmp(inner->name, "Slurm") == 0 ? slurm_local_size() : number(inner->local_size)};
}

static bool pinned_by_default(void)
{
    static const char *const explicit_requests[] = {
        "OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_list",
        "OMPI_MCA_hwloc_base_cpu_set",        "OMPI_MCA_orte_rankfile",
        "OMPI_MCA_rmaps_rank_file_path",      "OMPI_MCA_rmaps_base_cpus_per_rank"};
    for (int i = 0; i < COUNT_OF(explicit_requests); i++)
        if (getenv(explicit_requests[i]))
            return false;
    const char *mapping = getenv("OMPI_MCA_rmaps_base_mapping_policy");
    return getenv("OMPI_MCA_orte_bound_at_launch") && !(mapping && strcasestr(mapping, "pe="));
}

void launcher_allowed_cpus(cpu_set_t *cpus)
{
    static const char *const daemons[] = {"mpirun",         "mpiexec",         "orterun", "orted",
                                          "mpirun.openmpi", "mpiexec.openmpi", NULL};
    sched_getaffinity(0, sizeof *cpus, cpus);
    if (!pinned_by_default())
        return;
    struct process_info info;
    for (pid_t pid = getppid(); pid > 0 && process_inspect(pid, &info); pid = info.parent) {
        if (text_index(daemons, info.name) >= 0) {
            sched_getaffinity(pid, sizeof *cpus, cpus);
            return;
        }
    }
}
