#include "rank/cluster/cluster.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rank/cluster/roll_call.h"
#include "rank/cluster/watchdog.h"
#include "shared/base/clock.h"
#include "shared/base/name_list.h"
#include "shared/base/streams.h"
#include "shared/base/text.h"
#include "shared/machine/launcher.h"

/* MPI may take minutes to start a large job, so that gets several timeouts. */
#define START_TIMEOUTS 5
#define START_LEAST_SECONDS 30.0
#define POLL_SHORTEST_SECONDS 150e-6
#define POLL_EARLY_SECONDS 0.05 /* the longest sleeps, before and after the others are due */
#define POLL_LATE_SECONDS 0.003
/* Each hop of a reduction waits for a rank to wake, so late sleeps must grow slowly. */
#define POLL_LATE_GROWTH (1.0 / 32)

static enum status foreign_launcher(const struct launcher *launcher)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    return FAIL(
        STATUS_ENVIRONMENT,
        "%s started %d copies, but each is alone: that launcher does not belong to the MPI "
        "that gpubench was built with (%s).\nNext: use that MPI's mpirun%s, or rebuild with "
        "-DMPI_C_COMPILER= set to the other MPI's mpicc.",
        launcher->name, launcher->size, version,
        strcmp(launcher->name, "Slurm") == 0 ? " or srun --mpi=pmix" : "");
}

enum status cluster_start(struct cluster *cluster, double timeout_seconds)
{
    const struct launcher launcher = launcher_detect();
    *cluster = (struct cluster){.rank = launcher.rank > 0 ? launcher.rank : 0,
                                .node = MPI_COMM_NULL,
                                .patience_seconds =
                                    fmax(START_LEAST_SECONDS, START_TIMEOUTS * timeout_seconds)};
    gethostname(cluster->host, sizeof cluster->host - 1);
    text_make_printable(cluster->host);
    streams_survive_failure(); /* a closed stdout must not cost the report */
    watchdog_start(cluster->rank, cluster->host);
    watchdog_expect(cluster->patience_seconds);

    cpu_set_t allowed;
    launcher_allowed_cpus(&allowed);
    if (launcher.local_size > CPU_COUNT(&allowed)) /* mpirun does not see a cgroup or taskset */
        setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
    if (!launcher.name) { /* a job of one needs no daemon, no ssh and no network */
        setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
        setenv("OMPI_MCA_pml", "ob1", 0);
        setenv("OMPI_MCA_btl", "self", 0);
    }
    /* Ranks give MPI only host memory. An MPICH with GPU support would start CUDA in every rank,
     * and die in MPI_Init on a node whose GPUs are absent or broken. */
    setenv("MPIR_CVAR_ENABLE_GPU", "0", 0);
#ifdef OPEN_MPI
    /* Under srun without PMI, Open MPI would abort in every task with a page of text. */
    if (launcher.name && launcher.size > 1 && strcmp(launcher.name, "Slurm") == 0 &&
        !getenv("PMIX_RANK") && !getenv("PMI_RANK"))
        return foreign_launcher(&launcher);
#endif
    MPI_Init(NULL, NULL);
    MPI_Comm_size(MPI_COMM_WORLD, &cluster->size);
    if (cluster->size == 1 && launcher.name && launcher.size > 1) {
        MPI_Finalize();
        return foreign_launcher(&launcher);
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &cluster->rank);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &cluster->node);
    MPI_Comm_rank(cluster->node, &cluster->local_rank);
    MPI_Comm_size(cluster->node, &cluster->local_size);
    MPI_Allreduce(&cluster->rank, &cluster->leader, 1, MPI_INT, MPI_MIN, cluster->node);
    watchdog_start(cluster->rank, cluster->host);
    roll_call_open(cluster);
    return STATUS_OK;
}

enum status cluster_finish(struct cluster *cluster, enum status status)
{
    fflush(stdout);
    if (cluster->node == MPI_COMM_NULL) {
        /* MPI never started, so every copy fails. Rank 0 must print why before another exits. */
        if (cluster->rank > 0)
            clock_sleep(2);
        return status;
    }
    cluster_combine(cluster, 0, clock_seconds());
    roll_call_close();
    MPI_Comm_free(&cluster->node);
    MPI_Finalize();
    watchdog_expect(0);
    return cluster->rank == 0 ? status : STATUS_OK;
}

static double poll_pause_seconds(double due)
{
    const double until_due = due - clock_seconds();
    if (until_due > 0)
        return POLL_SHORTEST_SECONDS + fmin(POLL_EARLY_SECONDS, until_due / 2);
    return POLL_SHORTEST_SECONDS + fmin(POLL_LATE_SECONDS, -until_due * POLL_LATE_GROWTH);
}

/* An allreduce in place, which sleeps between polls. `due` is when the other ranks should arrive.
 */
static void reduce_asleep(const struct cluster *cluster, void *data, int count, MPI_Datatype type,
                          MPI_Op operation, double due)
{
    MPI_Request request;
    watchdog_expect(fmax(0, due - clock_seconds()) + cluster->patience_seconds);
    MPI_Iallreduce(MPI_IN_PLACE, data, count, type, operation, MPI_COMM_WORLD, &request);
    const double since = fmax(due, clock_seconds());
    roll_call_begin();
    for (int done = 0;;) {
        for (int i = 0; i < 2 && !done; i++) /* a call may advance just one round */
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (done)
            break;
        if (clock_seconds() - since > cluster->patience_seconds / 2)
            roll_call_take();
        clock_sleep(poll_pause_seconds(due));
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    roll_call_end();
    watchdog_expect(cluster->patience_seconds);
}

void cluster_barrier(const struct cluster *cluster)
{
    MPI_Request request;
    const double since = clock_seconds();
    roll_call_begin();
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done; MPI_Test(&request, &done, MPI_STATUS_IGNORE))
        if (clock_seconds() - since > cluster->patience_seconds / 2)
            roll_call_take();
    roll_call_end();
}

unsigned cluster_combine(const struct cluster *cluster, unsigned flags, double due)
{
    reduce_asleep(cluster, &flags, 1, MPI_UNSIGNED, MPI_BOR, due);
    return flags;
}

enum status cluster_agree(const struct cluster *cluster, enum status status)
{
    unsigned first = (unsigned)(status == STATUS_OK ? cluster->size : cluster->rank);
    reduce_asleep(cluster, &first, 1, MPI_UNSIGNED, MPI_MIN, clock_seconds());
    if (first == (unsigned)cluster->size)
        return STATUS_OK;
    struct {
        enum status status;
        char text[FAILURE_TEXT_MAX];
    } failure = {.status = status};
    TEXT_SET(failure.text, "%s", failure_text());
    MPI_Bcast(&failure, sizeof failure, MPI_BYTE, (int)first, MPI_COMM_WORLD);
    return FAIL(failure.status, "%s", failure.text);
}

void cluster_merge(const struct cluster *cluster, void *memory, size_t bytes)
{
    reduce_asleep(cluster, memory, (int)bytes, MPI_BYTE, MPI_BOR, clock_seconds());
}

cJSON *cluster_gather_json(const struct cluster *cluster, const cJSON *own)
{
    const size_t count = cluster->rank == 0 ? (size_t)cluster->size : 0;
    char *text = cJSON_PrintUnformatted(own);
    int length = text ? (int)strlen(text) + 1 : 0;
    int *lengths = allocate(count, sizeof(int)), *offsets = allocate(count + 1, sizeof(int));
    MPI_Gather(&length, 1, MPI_INT, lengths, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (size_t i = 0; i < count; i++)
        offsets[i + 1] = offsets[i] + lengths[i];
    char *all = allocate((size_t)offsets[count] + 1, 1);
    MPI_Gatherv(text, length, MPI_CHAR, all, lengths, offsets, MPI_CHAR, 0, MPI_COMM_WORLD);
    cJSON *trees = count ? cJSON_CreateArray() : NULL;
    for (size_t i = 0; i < count; i++)
        cJSON_AddItemToArray(trees, cJSON_Parse(all + offsets[i]));
    cJSON_free(text);
    free(lengths);
    free(offsets);
    free(all);
    return trees;
}

struct host_text {
    char host[sizeof((struct cluster){0}).host];
    char text[FAILURE_TEXT_MAX];
};

/* Gives `take` the text at `first` with the hosts that sent it, and clears all its copies. */
static void fold(struct host_text *all, int count, int first,
                 void (*take)(void *context, const char *text), void *context)
{
    enum { HOSTS_NAMED = 4 };
    char text[FAILURE_TEXT_MAX], folded[2 * FAILURE_TEXT_MAX] = "on ";
    const char *latest = "";
    struct name_list hosts = NAME_LIST(folded, HOSTS_NAMED);
    bool other_hosts = false;
    TEXT_SET(text, "%s", all[first].text);
    for (int i = 0; i < count; i++) {
        other_hosts |= strcmp(all[i].host, all[first].host) != 0;
        if (strcmp(all[i].text, text) != 0)
            continue;
        all[i].text[0] = '\0';
        if (strcmp(all[i].host, latest) != 0)
            name_list_add(&hosts, "%s", all[i].host);
        latest = all[i].host;
    }
    name_list_end(&hosts);
    TEXT_ADD(folded, ": %s", text);
    take(context, other_hosts ? folded : text);
}

void cluster_fold_texts(const struct cluster *cluster, const char *text,
                        void (*take)(void *context, const char *text), void *context)
{
    if (!cluster_combine(cluster, *text != '\0', clock_seconds()))
        return;
    struct host_text own = {0};
    TEXT_SET(own.host, "%s", cluster->host);
    TEXT_SET(own.text, "%s", text);
    const int count = cluster->rank == 0 ? cluster->size : 0;
    struct host_text *all = allocate((size_t)count, sizeof own);
    MPI_Gather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, 0, MPI_COMM_WORLD);
    for (int i = 0; i < count; i++)
        if (all[i].text[0])
            fold(all, count, i, take, context);
    free(all);
}
