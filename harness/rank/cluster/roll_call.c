#include "rank/cluster/roll_call.h"

#include <stdlib.h>
#include <string.h>

#include "rank/cluster/watchdog.h"
#include "shared/base/name_list.h"
#include "shared/base/text.h"
#include "shared/machine/launcher.h"

enum {
    LAUNCHER_GRACE_SECONDS = 10,
    RANKS_NAMED = 8,
    HOST_BYTES = sizeof((struct cluster){0}).host
};

static struct {
    MPI_Comm comm;
    int rank, size;
    unsigned collective; /* the number of the present one, from 1 */
    unsigned reported;   /* the last collective in which this rank reported */
    unsigned *latest;    /* on rank 0: the same for every rank */
    char (*hosts)[HOST_BYTES];
    silent_host_taker *take;
    void *context;
} roll;

void roll_call_open(const struct cluster *cluster)
{
    const size_t count = cluster->rank == 0 ? (size_t)cluster->size : 0;
    roll.rank = cluster->rank;
    roll.size = cluster->size;
    roll.latest = allocate(count, sizeof *roll.latest);
    roll.hosts = allocate(count, HOST_BYTES);
    MPI_Comm_dup(MPI_COMM_WORLD, &roll.comm);
    MPI_Gather(cluster->host, HOST_BYTES, MPI_CHAR, roll.hosts, HOST_BYTES, MPI_CHAR, 0, roll.comm);
}

/* True if any rank has reported. */
static bool receive_reports(void)
{
    for (int count = 0;; count++) {
        MPI_Status status;
        int there = 0;
        MPI_Iprobe(MPI_ANY_SOURCE, 0, roll.comm, &there, &status);
        if (!there)
            return count > 0;
        MPI_Recv(&roll.latest[status.MPI_SOURCE], 1, MPI_UNSIGNED, status.MPI_SOURCE, 0, roll.comm,
                 MPI_STATUS_IGNORE);
    }
}

void roll_call_close(void)
{
    if (roll.rank == 0)
        receive_reports();
    MPI_Comm_free(&roll.comm);
    free(roll.latest);
    free(roll.hosts);
}

void roll_call_on_silent_host(silent_host_taker *take, void *context)
{
    roll.take = take;
    roll.context = context;
}

void roll_call_begin(void)
{
    roll.collective++;
    watchdog_set_polling(roll.rank == 0);
}

void roll_call_end(void)
{
    watchdog_set_polling(false);
    if (roll.reported == roll.collective)
        watchdog_name_absent(NULL);
}

/* A rank that stops inside a collective leaves some others one behind. They are present. */
static bool is_present(int rank)
{
    return roll.latest[rank] && roll.latest[rank] + 1 >= roll.collective;
}

/* NULL unless all the absent ranks are on one host, and that is not rank 0's. */
static const char *silent_host(void)
{
    const char *host = NULL;
    for (int rank = 1; rank < roll.size; rank++) {
        if (is_present(rank))
            continue;
        if (strcmp(roll.hosts[rank], roll.hosts[0]) == 0 ||
            (host && strcmp(roll.hosts[rank], host) != 0))
            return NULL;
        host = roll.hosts[rank];
    }
    return host;
}

static void give_up(void)
{
    const char *host = silent_host();
    if (host && roll.take)
        roll.take(roll.context, host);
    if (host)
        launcher_end_after(LAUNCHER_GRACE_SECONDS);
    watchdog_end();
}

static void name_absent(void)
{
    char text[1024] = "";
    struct name_list absent = NAME_LIST(text, RANKS_NAMED);
    for (int rank = 1; rank < roll.size; rank++)
        if (!is_present(rank))
            name_list_add(&absent, "rank %d on %s", rank, roll.hosts[rank]);
    watchdog_name_absent(name_list_end(&absent) ? text : NULL);
}

void roll_call_take(void)
{
    const bool first = roll.reported != roll.collective;
    roll.reported = roll.collective;
    if (roll.rank == 0 && (receive_reports() || first))
        name_absent();
    if (watchdog_has_fired())
        give_up();
    if (roll.rank == 0 || !first)
        return;
    /* Rank 0 gives up first, so if this rank's watchdog fires, rank 0 is gone. */
    watchdog_name_absent("rank 0");
    MPI_Request request;
    MPI_Isend(&roll.reported, 1, MPI_UNSIGNED, 0, 0, roll.comm, &request);
    MPI_Request_free(&request);
} /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): nobody waits for a request that is freed */
