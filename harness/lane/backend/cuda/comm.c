/* Communicators are blocking. A non-blocking one could be aborted, but hands every launch to a
 * helper thread; a stuck worker is replaced whole instead. */
#include "lane/backend/comm.h"

#include <dlfcn.h>
#include <nccl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "lane/backend/cuda/runtime.h"

_Static_assert(sizeof(struct comm_id) == sizeof(ncclUniqueId), "the id travels as plain bytes");

static enum status nccl_status(ncclResult_t code, const char *call)
{
    if (code == ncclSuccess)
        return STATUS_OK;
    const char *detail = ncclGetLastError(NULL);
    failure_set("%s: %s (NCCL error %d)%s%s", call, ncclGetErrorString(code), (int)code,
                *detail ? ": " : "", detail);
    failure_attach(failure_of_code(LIBRARY_NCCL, (int)code));
    return code == ncclRemoteError || code == ncclSystemError ? STATUS_PEER : STATUS_FAULT;
}
#define NCCL(function, ...) nccl_status(function(__VA_ARGS__), #function)

int comm_version(void)
{
    int version = 0;
    ncclGetVersion(&version);
    return version;
}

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

enum status comm_group_begin(void)
{
    return nccl_status(ncclGroupStart(), "ncclGroupStart");
}

enum status comm_group_end(void)
{
    return nccl_status(ncclGroupEnd(), "ncclGroupEnd");
}

static enum status find_type(enum dtype dtype, ncclDataType_t *type)
{
    /* The headers name the fp8 types only since 2.24. */
    static const int types[DTYPE_COUNT] = {
        [DTYPE_F32] = ncclFloat32, [DTYPE_F64] = ncclFloat64, [DTYPE_F16] = ncclFloat16,
        [DTYPE_BF16] = 9,          [DTYPE_FP8] = 10,          [DTYPE_FP8_E5M2] = 11,
        [DTYPE_I8] = ncclInt8,     [DTYPE_U8] = ncclUint8,    [DTYPE_I32] = ncclInt32,
        [DTYPE_U32] = ncclUint32,  [DTYPE_I64] = ncclInt64,   [DTYPE_U64] = ncclUint64};
    if ((dtype == DTYPE_FP8 || dtype == DTYPE_FP8_E5M2) && comm_version() < NCCL_VERSION(2, 24, 0))
        return FAIL(STATUS_UNSUPPORTED, "fp8 needs NCCL 2.24");
    *type = (ncclDataType_t)types[dtype];
    return STATUS_OK;
}

static enum status reduce(ncclComm_t comm, cudaStream_t stream, const struct collective_call *call,
                          ncclDataType_t type, const void *from, void *to)
{
    static const ncclRedOp_t ops[OP_COUNT] = {ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg};
    ncclRedOp_t op = ops[call->op];
    if (call->op == OP_MULSUM) {
        uint64_t scalar = dtype_bits_of_integer(call->dtype, collective_scalar(call->rank));
        TRY(NCCL(ncclRedOpCreatePreMulSum, &op, &scalar, type, ncclScalarHostImmediate, comm));
    }
    if (call->kind == COLLECTIVE_ALLREDUCE)
        TRY(NCCL(ncclAllReduce, from, to, call->count, type, op, comm, stream));
    else if (call->kind == COLLECTIVE_REDUCE)
        TRY(NCCL(ncclReduce, from, to, call->count, type, op, call->root, comm, stream));
    else
        TRY(NCCL(ncclReduceScatter, from, to, call->count, type, op, comm, stream));
    return call->op == OP_MULSUM ? NCCL(ncclRedOpDestroy, op, comm) : STATUS_OK;
}

/* As sends and receives, which every NCCL has. */
static enum status exchange(ncclComm_t comm, cudaStream_t stream,
                            const struct collective_call *call, ncclDataType_t type,
                            const char *from, char *to)
{
    const struct peers targets = collective_targets(*call), sources = collective_sources(*call);
    const uint64_t width = dtype_bytes(call->dtype);
    TRY(comm_group_begin());
    for (int peer = targets.first; peer < targets.end; peer++)
        TRY(NCCL(ncclSend, from + collective_sent_at(*call, peer) * width, call->count, type, peer,
                 comm, stream));
    for (int peer = sources.first; peer < sources.end; peer++)
        TRY(NCCL(ncclRecv, to + collective_received_at(*call, peer) * width, call->count, type,
                 peer, comm, stream));
    return comm_group_end();
}

/* NCCL 2.28's own calls. Inside, they also send and receive, unless the CTA policy gives them to
 * the copy engines. They are weak symbols, because a dlsym on each call would be timed with them.
 */
#if NCCL_VERSION_CODE < NCCL_VERSION(2, 28, 0)
ncclResult_t ncclAlltoAll(const void *, void *, size_t, ncclDataType_t, ncclComm_t, cudaStream_t);
ncclResult_t ncclGather(const void *, void *, size_t, ncclDataType_t, int, ncclComm_t,
                        cudaStream_t);
ncclResult_t ncclScatter(const void *, void *, size_t, ncclDataType_t, int, ncclComm_t,
                         cudaStream_t);
#endif
#pragma weak ncclAlltoAll
#pragma weak ncclGather
#pragma weak ncclScatter

static enum status exchange_natively(ncclComm_t comm, cudaStream_t stream,
                                     const struct collective_call *call, ncclDataType_t type,
                                     const void *from, void *to)
{
    if (call->kind == COLLECTIVE_ALLTOALL)
        return NCCL(ncclAlltoAll, from, to, call->count, type, comm, stream);
    if (call->kind == COLLECTIVE_GATHER)
        return NCCL(ncclGather, from, to, call->count, type, call->root, comm, stream);
    return NCCL(ncclScatter, from, to, call->count, type, call->root, comm, stream);
}

enum status comm_run(struct comm *comm, struct stream *stream, const struct collective_call *call,
                     const void *from, void *to)
{
    ncclComm_t handle = (ncclComm_t)comm;
    ncclDataType_t type = ncclFloat32;
    TRY(find_type(call->dtype, &type));
    if (collective_reduces(call->kind))
        return reduce(handle, stream->handle, call, type, from, to);
    if (call->kind == COLLECTIVE_ALLGATHER)
        return NCCL(ncclAllGather, from, to, call->count, type, handle, stream->handle);
    if (call->kind == COLLECTIVE_BROADCAST)
        return NCCL(ncclBroadcast, from, to, call->count, type, call->root, handle, stream->handle);
    if (call->kind != COLLECTIVE_SENDRECV && comm_version() >= NCCL_VERSION(2, 28, 0))
        return exchange_natively(handle, stream->handle, call, type, from, to);
    return exchange(handle, stream->handle, call, type, from, to);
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

/* Registration's functions are looked up, so that the worker loads with an NCCL that lacks them. */
enum { WINDOW_SYMMETRIC = 1 };
#define LOOK_UP(name, ...) ((ncclResult_t(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, name))

struct registered {
    void *handle;
    bool symmetric;
};

enum status comm_allocate(uint64_t bytes, void **memory)
{
    ncclResult_t (*function)(void **, size_t) = LOOK_UP("ncclMemAlloc", void **, size_t);
    if (!function)
        return FAIL(STATUS_UNSUPPORTED, "registering buffers needs NCCL 2.19");
    return nccl_status(function(memory, bytes), "ncclMemAlloc");
}

void comm_free(void *memory)
{
    LOOK_UP("ncclMemFree", void *)(memory);
}

/* Registering a window succeeds without symmetric memory too. NCCL 2.29 then returns NULL, and 2.28
 * a handle in host memory, where a true window is in device memory. NCCL 2.27 gives no sign. */
static bool lacks_symmetric_memory(const void *window)
{
    struct cudaPointerAttributes where;
    if (!window)
        return true;
    if (comm_version() / 100 != NCCL_VERSION(2, 28, 0) / 100)
        return false;
    return cudaPointerGetAttributes(&where, window) != cudaSuccess ||
           where.type != cudaMemoryTypeDevice;
}

enum status comm_register(struct comm *comm, void *memory, uint64_t bytes, bool symmetric,
                          struct registered **registered)
{
    ncclResult_t (*window)(void *, void *, size_t, void **, int) =
        LOOK_UP("ncclCommWindowRegister", void *, void *, size_t, void **, int);
    ncclResult_t (*local)(void *, void *, size_t, void **) =
        LOOK_UP("ncclCommRegister", void *, void *, size_t, void **);
    void *handle = NULL;
    if (symmetric && !window)
        return FAIL(STATUS_UNSUPPORTED, "symmetric registration needs NCCL 2.27");
    TRY(nccl_status(symmetric ? window(comm, memory, bytes, &handle, WINDOW_SYMMETRIC)
                              : local(comm, memory, bytes, &handle),
                    "registering a buffer"));
    if (symmetric && lacks_symmetric_memory(handle)) {
        LOOK_UP("ncclCommWindowDeregister", void *, void *)(comm, handle);
        return FAIL(STATUS_UNSUPPORTED, "NCCL has no symmetric memory on these GPUs");
    }
    *registered = allocate(1, sizeof **registered);
    **registered = (struct registered){.handle = handle, .symmetric = symmetric};
    return STATUS_OK;
}

void comm_deregister(struct comm *comm, struct registered *registered)
{
    const char *name = registered->symmetric ? "ncclCommWindowDeregister" : "ncclCommDeregister";
    LOOK_UP(name, void *, void *)(comm, registered->handle);
    free(registered);
}
