#include "shared/machine/launcher.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/process.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

struct variables {
    const char *name, *rank, *size, *local_rank, *local_size;
};

/* In the order in which they usually nest, innermost first. */
static const struct variables launchers[] = {
    {.name = "torchrun",
     .rank = "RANK",
     .size = "WORLD_SIZE",
     .local_rank = "LOCAL_RANK",
     .local_size = "LOCAL_WORLD_SIZE"},
    {.name = "Open MPI",
     .rank = "OMPI_COMM_WORLD_RANK",
     .size = "OMPI_COMM_WORLD_SIZE",
     .local_rank = "OMPI_COMM_WORLD_LOCAL_RANK",
     .local_size = "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {.name = "MVAPICH",
     .rank = "MV2_COMM_WORLD_RANK",
     .size = "MV2_COMM_WORLD_SIZE",
     .local_rank = "MV2_COMM_WORLD_LOCAL_RANK",
     .local_size = "MV2_COMM_WORLD_LOCAL_SIZE"},
    {.name = "Hydra",
     .rank = "PMI_RANK",
     .size = "PMI_SIZE",
     .local_rank = "MPI_LOCALRANKID",
     .local_size = "MPI_LOCALNRANKS"},
    {.name = "PALS",
     .rank = "PALS_RANKID",
     .size = "PMI_SIZE",
     .local_rank = "PALS_LOCAL_RANKID",
     .local_size = "PALS_LOCAL_SIZE"},
    {.name = "PALS",
     .rank = "PMI_RANK",
     .size = "PMI_SIZE",
     .local_rank = "PMI_LOCAL_RANK",
     .local_size = "PMI_LOCAL_SIZE"},
    {.name = "Flux",
     .rank = "FLUX_TASK_RANK",
     .size = "FLUX_JOB_SIZE",
     .local_rank = "FLUX_TASK_LOCAL_ID"},
    {.name = "Slurm",
     .rank = "SLURM_PROCID",
     .size = "SLURM_STEP_NUM_TASKS",
     .local_rank = "SLURM_LOCALID"},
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

/* Counts the ancestors in a row that were started with this variable's present value. The ancestor
 * above them set it, and goes to *launcher. The innermost launcher has the lowest count. */
static int generations_with(const char *variable, pid_t *launcher)
{
    const char *own = getenv(variable);
    char value[32];
    struct process_info info = {.parent = getppid()};
    for (int generations = 0;; generations++) {
        *launcher = info.parent;
        if (!own || !process_variable(info.parent, variable, value, sizeof value) ||
            strcmp(value, own) != 0 || !process_inspect(info.parent, &info))
            return generations;
    }
}

/* A batch script, or a shell in a step of one task, has Slurm's variables but is not a rank. */
static bool slurm_launched(void)
{
    return number("SLURM_STEP_NUM_TASKS") > 1 || number("SLURM_LOCALID") > 0 ||
           number("SLURM_PROCID") > 0;
}

struct launcher launcher_detect(void)
{
    struct launcher inner = {.rank = -1, .size = -1, .local_rank = -1, .local_size = -1};
    int fewest = INT_MAX;
    for (const struct variables *v = launchers; v < launchers + COUNT_OF(launchers); v++) {
        const bool slurm = strcmp(v->name, "Slurm") == 0;
        if (number(v->local_rank) < 0 || (slurm && !slurm_launched()))
            continue;
        struct launcher found = {.name = v->name,
                                 .rank = number(v->rank),
                                 .size = number(v->size),
                                 .local_rank = number(v->local_rank),
                                 .local_size = slurm ? slurm_local_size() : number(v->local_size)};
        int generations = generations_with(v->local_rank, &found.pid);
        if (generations < fewest) {
            fewest = generations;
            inner = found;
        }
    }
    if (!inner.name && (number("PMIX_RANK") >= 0 || number("PMI_RANK") >= 0)) {
        inner.name = "a PMI launcher";
        inner.rank = number(getenv("PMI_RANK") ? "PMI_RANK" : "PMIX_RANK");
        inner.size = number("PMI_SIZE");
    }
    return inner;
}

static bool belongs_to_job(const char *name)
{
    static const char *const prefixes[] = {"OMPI_", "ORTE_",  "PRTE_",     "PMI_",
                                           "PMIX_", "HYDRA_", "SLURM_STEP"};
    if (text_starts(name, "OMPI_ALLOW_RUN_AS_ROOT"))
        return false;
    for (int i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts(name, prefixes[i]))
            return true;
    for (const struct variables *v = launchers; v < launchers + COUNT_OF(launchers); v++)
        if (text_index((const char *[]){v->rank, v->size, v->local_rank, v->local_size, NULL},
                       name) >= 0)
            return true;
    return false;
}

void launcher_leave_job(struct environment *environment)
{
    if (!launcher_detect().name)
        return;
    struct environment all = environment_copy(environment->entries);
    for (char **name = all.entries; *name; name++) {
        (*name)[strcspn(*name, "=")] = '\0';
        if (belongs_to_job(*name))
            environment_set(environment, *name, NULL);
    }
    environment_free(&all);
}

bool launcher_ranks_differ(const struct launcher *launcher, const char *variable)
{
    const char *own = getenv(variable);
    if (!own)
        return false;
    char value[512];
    pid_t *ranks = NULL;
    bool differ = false;
    /* One that lacks the variable may be a wrapper script that is about to set it. */
    for (int i = process_children(launcher->pid, &ranks); i-- > 0;)
        differ |= process_variable(ranks[i], variable, value, sizeof value) &&
                  strncmp(value, own, sizeof value - 1) != 0;
    free(ranks);
    return differ;
}

/* Open MPI 5 does not say in the environment whether the user asked for a binding, so this reads
 * mpirun's command line. That works only on mpirun's node. */
static bool asked_to_bind(pid_t prterun)
{
    static const char *const words[] = {"bind",    "rankfile", "cpu-list",
                                        "cpu-set", "pe=",      "pe-list"};
    char path[64], *line = NULL;
    size_t length = 0;
    TEXT_SET(path, "/proc/%d/cmdline", (int)prterun);
    bool asked = file_read(path, 16 * MIB, &line, &length) != STATUS_OK ||
                 getenv("PRTE_MCA_hwloc_default_binding_policy");
    for (size_t at = 0; at < length; at += strlen(line + at) + 1)
        for (int i = 0; i < COUNT_OF(words); i++)
            asked |= strcasestr(line + at, words[i]) != NULL;
    free(line);
    return asked;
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
    if (!getenv("OMPI_COMM_WORLD_RANK"))
        return;
    struct process_info info;
    for (pid_t pid = getppid(); pid > 0 && process_inspect(pid, &info); pid = info.parent) {
        const bool version_5 = strcmp(info.name, "prterun") == 0;
        if (!version_5 && text_index(daemons, info.name) < 0)
            continue;
        if (version_5 ? !asked_to_bind(pid) : pinned_by_default())
            sched_getaffinity(pid, sizeof *cpus, cpus);
        return;
    }
}

static bool is_mpirun(const struct launcher *launcher)
{
    static const char *const names[] = {"mpirun", "mpiexec", "orterun", "prterun"};
    struct process_info info;
    if (!launcher->name || !process_inspect(launcher->pid, &info))
        return false;
    for (int i = 0; i < COUNT_OF(names); i++)
        if (text_starts(info.name, names[i]))
            return true;
    return false;
}

void launcher_end_after(int seconds)
{
    const struct launcher launcher = launcher_detect();
    /* Unlike its number, this cannot come to mean another process. */
    int handle = is_mpirun(&launcher) ? (int)syscall(SYS_pidfd_open, launcher.pid, 0) : -1;
    if (handle < 0 || fork() != 0) {
        file_close(&handle);
        return;
    }
    /* mpirun kills our process group, and waits for our output to end. */
    setsid();
    dup2(handle, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    struct pollfd ended = {.fd = STDIN_FILENO, .events = POLLIN};
    /* SIGKILL, since mpirun ignores one SIGTERM and crashes at the second. */
    if (poll(&ended, 1, 1000 * seconds) == 0)
        syscall(SYS_pidfd_send_signal, ended.fd, SIGKILL, NULL, 0);
    _exit(0);
}
