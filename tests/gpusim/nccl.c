/* NCCL over a shared file. Like the real one it refuses two ranks on one GPU, blocks in its
 * initialisation until all have come, runs a communicator's operations in the order of their issue
 * whatever their streams, and waits for ever for a peer that has gone. */
#include <nccl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "runtime.h"

enum { CHUNK = 1 << 16 };

struct member {
    _Atomic bool arrived;
    char host[80];
    struct sim_device device;
    _Atomic uint64_t posted, consumed; /* chunks, since the start */
    size_t count;
    float chunk[CHUNK];
};

struct ncclComm {
    struct member *members;
    int rank, ranks;
    const struct device *device;
    cudaEvent_t latest;
    _Atomic ncclResult_t error;
};

struct reduction {
    ncclComm_t comm;
    const float *from;
    float *to;
    size_t count, done;
};

static _Thread_local const char *last_error = "";

static ncclResult_t refuse(ncclResult_t code, const char *why)
{
    last_error = why;
    return code;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    unsigned long long nonce = 0;
    if (getrandom(&nonce, sizeof nonce, 0) < 0)
        return ncclSystemError;
    *uniqueId = (ncclUniqueId){0};
    snprintf(uniqueId->internal, sizeof uniqueId->internal, "nccl-%016llx", nonce);
    return ncclSuccess;
}

static ncclResult_t meet(struct member *members, int ranks)
{
    for (int i = 0; i < ranks; i++)
        while (!members[i].arrived)
            sim_sleep(1e-3);
    for (int i = 0; i < ranks; i++) {
        if (members[i].device.instance >= 0)
            return refuse(ncclInvalidUsage, "MIG devices are not supported");
        for (int j = 0; j < i; j++)
            if (members[i].device.gpu == members[j].device.gpu &&
                strcmp(members[i].host, members[j].host) == 0)
                return refuse(ncclInvalidUsage, "Duplicate GPU detected");
    }
    return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank)
{
    const struct device *device = gpusim_current_device();
    if (!device)
        return ncclUnhandledCudaError;
    if (rank < 0 || rank >= nranks || strncmp(commId.internal, "nccl-", 5) != 0)
        return refuse(ncclInvalidArgument, "bad rank or id");
    if (sim_fault("hang-connect", device->which.gpu))
        sim_hang();
    if (sim_fault("crash-connect", device->which.gpu))
        raise(SIGSEGV);

    /* A peer that a cgroup hides is taken for reachable, and importing its memory then fails. */
    if (nranks > 1 && sim_fault("isolate", SIM_ANY) && !getenv("NCCL_P2P_DISABLE"))
        return refuse(ncclUnhandledCudaError, "Cuda failure 101 'invalid device ordinal'");

    int fd = -1;
    struct member *members = sim_map(commId.internal, (size_t)nranks * sizeof *members, &fd);
    struct member *own = &members[rank];
    close(fd);
    gethostname(own->host, sizeof own->host - 1);
    if (getenv("NCCL_HOSTID"))
        snprintf(own->host, sizeof own->host, "%s", getenv("NCCL_HOSTID"));
    own->device = device->which;
    if (atomic_exchange(&own->arrived, true))
        return refuse(ncclInvalidUsage, "this rank, or this id, is used twice");
    ncclResult_t code = meet(members, nranks);
    if (code != ncclSuccess)
        return code;
    *comm = malloc(sizeof **comm);
    **comm = (struct ncclComm){members, rank, nranks, device};
    return cudaEventCreate(&(*comm)->latest) ? ncclUnhandledCudaError : ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    cudaEventDestroy(comm->latest);
    munmap(comm->members, (size_t)comm->ranks * sizeof *comm->members);
    free(comm);
    return ncclSuccess;
}

static bool all_reached(const struct ncclComm *comm, bool consumed, uint64_t chunks)
{
    for (int i = 0; i < comm->ranks; i++)
        if ((consumed ? comm->members[i].consumed : comm->members[i].posted) < chunks)
            return false;
    return true;
}

static bool run_reduction(void *payload, struct device *device)
{
    struct reduction *r = payload;
    struct member *members = r->comm->members, *own = &members[r->comm->rank];
    const float *from = gpusim_span(device, r->from, r->count * sizeof(float), "ncclAllReduce");
    float *to = gpusim_span(device, r->to, r->count * sizeof(float), "ncclAllReduce");
    if (!gpusim_may_run(device) || sim_fault("hang-collective", device->which.gpu))
        return false;
    while (r->done < r->count && !device->fault) {
        size_t length = r->count - r->done < CHUNK ? r->count - r->done : CHUNK;
        if (own->posted == own->consumed) {
            if (!all_reached(r->comm, true, own->consumed))
                return false;
            memcpy(own->chunk, from + r->done, length * sizeof(float));
            own->count = r->count;
            own->posted++;
        }
        if (!all_reached(r->comm, false, own->posted))
            return false;
        memset(to + r->done, 0, length * sizeof(float));
        for (int i = 0; i < r->comm->ranks; i++) { /* in an order of its own, as in a ring */
            const struct member *peer = &members[(r->comm->rank + i) % r->comm->ranks];
            if (peer->count != r->count) {
                r->comm->error = ncclInvalidUsage;
                return false;
            }
            for (size_t j = 0; j < length; j++)
                to[r->done + j] += peer->chunk[j];
        }
        r->done += length;
        own->consumed++;
    }
    if (!device->fault)
        gpusim_corrupt(device, to + r->count);
    gpusim_charge(8.0 * (double)r->count * (r->comm->ranks - 1) / r->comm->ranks, 0);
    return true;
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream)
{
    if (!comm || !count || datatype != ncclFloat32 || op != ncclSum)
        return refuse(ncclInvalidArgument, "only sums of f32 are simulated");
    struct reduction reduction = {comm, sendbuff, recvbuff, count, 0};
    if (gpusim_stream_device(stream) != comm->device ||
        cudaStreamWaitEvent(stream, comm->latest, 0) ||
        gpusim_enqueue(stream, run_reduction, &reduction, sizeof reduction) ||
        cudaEventRecord(comm->latest, stream))
        return refuse(ncclUnhandledCudaError, "the stream is not a sound one of this GPU");
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    *asyncError = comm->error;
    return ncclSuccess;
}

ncclResult_t ncclGetVersion(int *version)
{
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclInvalidUsage ? "invalid usage" : "simulated failure";
}

const char *ncclGetLastError(ncclComm_t comm)
{
    (void)comm;
    return last_error;
}
