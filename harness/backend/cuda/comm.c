/* Communicators are blocking. A non-blocking one could be aborted, but hands every launch to a
 * helper thread; a stuck worker is replaced whole instead. */
#include "backend/comm.h"

#include <nccl.h>
#include <sched.h>
#include <string.h>

#include "backend/cuda/runtime.h"

_Static_assert(sizeof(struct comm_id) == sizeof(ncclUniqueId), "the id travels as plain bytes");

static enum status nccl_status(ncclResult_t code, const char *call)
{
    if (code == ncclSuccess)
        return STATUS_OK;
    const char *detail = ncclGetLastError(NULL);
    failure_set("%s: %s (NCCL error %d)%s%s", call, ncclGetErrorString(code), (int)code,
                *detail ? ": " : "", detail);
    return code == ncclRemoteError || code == ncclSystemError ? STATUS_PEER : STATUS_FAULT;
}
#define NCCL(function, ...) nccl_status(function(__VA_ARGS__), #function)

enum status comm_make_id(struct comm_id *id)
{
    ncclUniqueId unique;
    TRY(NCCL(ncclGetUniqueId, &unique));
    memcpy(id, &unique, sizeof unique);
    return STATUS_OK;
}

enum status comm_create(const struct comm_id *id, int rank, int ranks, struct comm **comm)
{
    ncclUniqueId unique;
    memcpy(&unique, id, sizeof unique);
    ncclComm_t handle = NULL;
    TRY(NCCL(ncclCommInitRank, &handle, ranks, unique, rank));
    *comm = (struct comm *)handle;
    return STATUS_OK;
}

void comm_destroy(struct comm *comm)
{
    ncclCommDestroy((ncclComm_t)comm);
}

enum status comm_allreduce(struct comm *comm, struct stream *stream, const float *from, float *to,
                           uint64_t count)
{
    return NCCL(ncclAllReduce, from, to, count, ncclFloat32, ncclSum, (ncclComm_t)comm,
                stream->handle);
}

enum status comm_wait(struct comm *comm, struct stream *stream)
{
    cudaError_t code = cudaSuccess;
    while ((code = cudaStreamQuery(stream->handle)) == cudaErrorNotReady) {
        ncclResult_t later = ncclSuccess;
        TRY(NCCL(ncclCommGetAsyncError, (ncclComm_t)comm, &later));
        TRY(nccl_status(later, "a collective in flight"));
        sched_yield(); /* NCCL's proxy thread may need this core */
    }
    return cuda_status(code, "cudaStreamQuery");
}
