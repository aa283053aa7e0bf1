#include "shared/protocol/collective_facts.h"

enum { BLOCK_ALIGNMENT_BYTES = 16 };

const char *const reduction_names[] = {"sum", "prod", "max", "min", "avg", "mulsum", NULL};
const char *const registration_names[] = {"none", "local", "symmetric", NULL};

static bool is_divided(enum collective kind)
{
    return collective_scatters(kind) || collective_gathers(kind);
}

uint64_t collective_count(enum collective kind, enum dtype dtype, uint64_t bytes, int ranks)
{
    const uint64_t count = bytes / dtype_bytes(dtype), block = count / (uint64_t)ranks;
    return is_divided(kind) ? block - block % (BLOCK_ALIGNMENT_BYTES / dtype_bytes(dtype)) : count;
}

uint64_t collective_bytes(struct collective_call call)
{
    return call.count * dtype_bytes(call.dtype) *
           (is_divided(call.kind) ? (uint64_t)call.ranks : 1);
}

double collective_bus_factor(struct collective_call call)
{
    const double others = (double)(call.ranks - 1) / call.ranks;
    if (call.kind == COLLECTIVE_ALLREDUCE)
        return 2 * others;
    return is_divided(call.kind) ? others : 1;
}

bool collective_has_root(enum collective kind)
{
    return collective_from_root(kind) || collective_to_root(kind);
}

bool collective_works_in_place(enum collective kind)
{
    return kind != COLLECTIVE_ALLTOALL && kind != COLLECTIVE_SENDRECV;
}

struct collective_buffers collective_buffers(struct collective_call call, bool in_place)
{
    const uint64_t whole = collective_bytes(call) / dtype_bytes(call.dtype);
    if (in_place)
        return (struct collective_buffers){.input_room = whole,
                                           .output_room = whole,
                                           .input_offset = collective_received_at(call, call.rank),
                                           .output_offset = collective_sent_at(call, call.rank)};
    return (struct collective_buffers){
        .input_room = collective_scatters(call.kind) ? whole : call.count,
        .output_room = collective_gathers(call.kind) ? whole : call.count,
        .input_offset = 0,
        .output_offset = 0};
}
