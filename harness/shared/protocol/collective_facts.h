/* What ranks and lanes both know about collectives: counts, buffers and bandwidths, all as
 * nccl-tests defines them. */
#pragma once

#include "kernels/collective.h"

enum registration { REGISTER_NONE, REGISTER_LOCAL, REGISTER_SYMMETRIC };

/* What follows each step. The numbers are those of nccl-tests' -z. */
enum blocking { BLOCK_NEVER, BLOCK_AND_MEET, BLOCK, BLOCK_AND_MEET_UNTIMED };

struct collective_settings {
    enum reduction op;
    int root;
    bool in_place;
    enum registration registration;
    bool allows_unconfirmed;  /* a symmetric window that NCCL does not vouch for will do */
    uint64_t sweep_end_bytes; /* if not 0, memory is registered once, for sizes up to this */
    enum blocking blocking;
    int fused;       /* calls that one step hands to NCCL as a group; 0 is a plain call */
    int graph_steps; /* if not 0, a step replays a graph of this many */
    int most_slots;  /* 0 for as many as defeat the cache */
};

/* By enum value; each ends with NULL. */
extern const char *const reduction_names[], *const registration_names[];

/* NCCL 2.27 returns the same kind of window with and without symmetric memory. */
static inline bool nccl_hides_symmetry(int version)
{
    return version / 100 == 227;
}

/* The block for a size that was asked for. Where the size is divided among the ranks, a block is a
 * multiple of 16 bytes, and may be empty. */
uint64_t collective_count(enum collective kind, enum dtype dtype, uint64_t bytes, int ranks);
/* The larger of the buffers, on the rank where it is largest. Algorithm bandwidth counts this. */
uint64_t collective_bytes(struct collective_call call);
/* Bus bandwidth over algorithm bandwidth. */
double collective_bus_factor(struct collective_call call);
bool collective_has_root(enum collective kind);
/* NCCL leaves the result of an exchange in place undefined. */
bool collective_works_in_place(enum collective kind);

/* A rank's two buffers, in elements. In place they are one, and the smaller lies inside it. */
struct collective_buffers {
    uint64_t input_room, output_room; /* the same on every rank, as registration demands */
    uint64_t input_offset, output_offset;
};
struct collective_buffers collective_buffers(struct collective_call call, bool in_place);
