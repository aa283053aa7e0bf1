#include "rank/cluster/host_calls.h"

#include <stdlib.h>
#include <string.h>

/* The planner lets only MPI's own types be reduced; the others are moved as integers. */
static MPI_Datatype type_of(enum dtype dtype)
{
    switch (dtype) {
    case DTYPE_F32:
        return MPI_FLOAT;
    case DTYPE_F64:
        return MPI_DOUBLE;
    case DTYPE_I8:
        return MPI_INT8_T;
    case DTYPE_I32:
        return MPI_INT32_T;
    case DTYPE_U32:
        return MPI_UINT32_T;
    case DTYPE_I64:
        return MPI_INT64_T;
    case DTYPE_U64:
        return MPI_UINT64_T;
    default:
        return dtype_bytes(dtype) == 2 ? MPI_UINT16_T : MPI_UINT8_T;
    }
}

static int by_rank(const void *a, const void *b)
{
    return ((const struct host_member *)a)->call.rank - ((const struct host_member *)b)->call.rank;
}

void host_calls_open(struct host_calls *calls, MPI_Comm ranks, struct host_member *members,
                     int count, int streams, bool in_place)
{
    const struct collective_call call = members[0].call;
    const MPI_Op ops[OP_COUNT] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN};
    *calls = (struct host_calls){.ranks = ranks,
                                 .members = members,
                                 .count = count,
                                 .streams = streams,
                                 .in_place = in_place,
                                 .type = type_of(call.dtype),
                                 .op = ops[call.op]};
    int rank = 0, size = 0;
    MPI_Comm_rank(ranks, &rank);
    MPI_Comm_size(ranks, &size);
    if (size == call.ranks)
        return;
    qsort(members, (size_t)count, sizeof *members, by_rank);
    calls->owners = allocate((size_t)call.ranks, sizeof *calls->owners);
    calls->requests = allocate(2 * (size_t)call.ranks * (size_t)count, sizeof(MPI_Request));
    calls->partial = allocate(collective_reduces(call.kind), collective_bytes(call));
    for (int i = 0; i < count; i++)
        calls->owners[members[i].call.rank] = rank;
    MPI_Allreduce(MPI_IN_PLACE, calls->owners, call.ranks, MPI_INT, MPI_MAX, ranks);
}

void host_calls_close(struct host_calls *calls)
{
    free(calls->owners);
    free(calls->requests);
    free(calls->partial);
}

static char *input_of(const struct host_member *m, int stream, uint64_t element)
{
    return m->input + (size_t)stream * m->strides.input_stride_bytes +
           element * dtype_bytes(m->call.dtype);
}

static char *output_of(const struct host_member *m, int stream, uint64_t element)
{
    return m->output + (size_t)stream * m->strides.output_stride_bytes +
           element * dtype_bytes(m->call.dtype);
}

/* The blocking call, or with a request, its non-blocking twin. */
#define CALL(Name, name, ...)                                                                      \
    (request ? MPI_I##name(__VA_ARGS__, c->ranks, request) : MPI_##Name(__VA_ARGS__, c->ranks))

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it cannot follow requests to the caller. */
static void call_mpi(const struct host_calls *c, int stream, MPI_Request *request)
{
    const struct collective_call call = c->members->call;
    const int count = (int)call.count, root = call.root;
    const bool rooted_here = call.rank == root;
    char *input = input_of(c->members, stream, 0), *output = output_of(c->members, stream, 0);
    void *from = c->in_place ? MPI_IN_PLACE : input;
    const size_t bytes = call.count * dtype_bytes(call.dtype);
    switch (call.kind) {
    case COLLECTIVE_ALLREDUCE:
        CALL(Allreduce, allreduce, from, output, count, c->type, c->op);
        break;
    case COLLECTIVE_REDUCE:
        CALL(Reduce, reduce, rooted_here ? from : input, output, count, c->type, c->op, root);
        break;
    case COLLECTIVE_REDUCE_SCATTER: /* in place, MPI puts the result first, and NCCL where it was */
        CALL(Reduce_scatter_block, reduce_scatter_block, from, c->in_place ? input : output, count,
             c->type, c->op);
        break;
    case COLLECTIVE_ALLGATHER:
        CALL(Allgather, allgather, from, count, c->type, output, count, c->type);
        break;
    case COLLECTIVE_BROADCAST:
        if (rooted_here && !c->in_place)
            memcpy(output, input, bytes);
        CALL(Bcast, bcast, output, count, c->type, root);
        break;
    case COLLECTIVE_ALLTOALL:
        CALL(Alltoall, alltoall, input, count, c->type, output, count, c->type);
        break;
    case COLLECTIVE_GATHER:
        CALL(Gather, gather, rooted_here ? from : input, count, c->type, output, count, c->type,
             root);
        break;
    case COLLECTIVE_SCATTER:
        CALL(Scatter, scatter, input, count, c->type,
             rooted_here && c->in_place ? MPI_IN_PLACE : output, count, c->type, root);
        break;
    default:
        if (request) {
            MPI_Irecv(output, count, c->type, collective_sources(call).first, 0, c->ranks, request);
            MPI_Isend(input, count, c->type, collective_targets(call).first, 0, c->ranks,
                      request + 1);
        } else {
            MPI_Sendrecv(input, count, c->type, collective_targets(call).first, 0, output, count,
                         c->type, collective_sources(call).first, 0, c->ranks, MPI_STATUS_IGNORE);
        }
    }
}

static void run_with_a_lane_each(const struct host_calls *c)
{
    MPI_Request requests[2 * STREAMS_MAX];
    const struct collective_call call = c->members->call;
    if (c->streams == 1) {
        call_mpi(c, 0, NULL);
    } else {
        for (int stream = 0; stream < c->streams; stream++) {
            requests[2 * stream + 1] = MPI_REQUEST_NULL;
            call_mpi(c, stream, &requests[2 * stream]);
        }
        for (int i = 0; i < 2 * c->streams; i++)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    }
    if (c->in_place && call.kind == COLLECTIVE_REDUCE_SCATTER)
        for (int stream = 0; stream < c->streams && call.rank > 0; stream++)
            memcpy(output_of(c->members, stream, 0), input_of(c->members, stream, 0),
                   call.count * dtype_bytes(call.dtype));
}

static void reduce_among_lanes(const struct host_calls *c, int stream)
{
    const size_t width = dtype_bytes(c->members->call.dtype);
    const size_t length = collective_input_length(c->members->call);
    memcpy(c->partial, input_of(c->members, stream, 0), length * width);
    for (int i = 1; i < c->count; i++)
        MPI_Reduce_local(input_of(&c->members[i], stream, 0), c->partial, (int)length, c->type,
                         c->op);
    MPI_Allreduce(MPI_IN_PLACE, c->partial, (int)length, c->type, c->op, c->ranks);
    for (const struct host_member *m = c->members; m < c->members + c->count; m++)
        memcpy(output_of(m, stream, 0),
               c->partial + collective_sent_at(m->call, m->call.rank) * width,
               collective_output_length(m->call) * width);
}

/* Both sides post by source, then by target, so MPI's ordering matches the messages. A block that
 * is in place already stays there. */
static void move_among_lanes(const struct host_calls *c, int stream)
{
    const struct host_member *end = c->members + c->count;
    const int count = (int)c->members->call.count;
    int posted = 0;
    for (int source = 0; source < c->members->call.ranks; source++) {
        for (const struct host_member *m = c->members; m < end; m++) {
            const struct peers sources = collective_sources(m->call);
            if (source >= sources.first && source < sources.end &&
                !(c->in_place && source == m->call.rank))
                MPI_Irecv(output_of(m, stream, collective_received_at(m->call, source)), count,
                          c->type, c->owners[source], 0, c->ranks, &c->requests[posted++]);
        }
    }
    for (const struct host_member *m = c->members; m < end; m++) {
        const struct peers targets = collective_targets(m->call);
        for (int target = targets.first; target < targets.end; target++)
            if (!(c->in_place && target == m->call.rank))
                MPI_Isend(input_of(m, stream, collective_sent_at(m->call, target)), count, c->type,
                          c->owners[target], 0, c->ranks, &c->requests[posted++]);
    }
    while (posted > 0)
        MPI_Wait(&c->requests[--posted], MPI_STATUS_IGNORE);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

void host_calls_run(const struct host_calls *calls)
{
    if (!calls->owners) {
        run_with_a_lane_each(calls);
        return;
    }
    for (int stream = 0; stream < calls->streams; stream++) {
        if (collective_reduces(calls->members->call.kind))
            reduce_among_lanes(calls, stream);
        else
            move_among_lanes(calls, stream);
    }
}
