/* A collective among lanes, as MPI calls among the ranks that own them. */
#pragma once

#include <mpi.h>

#include "shared/protocol/link.h"

/* One of this rank's lanes, with its buffers for the first stream. */
struct host_member {
    struct collective_call call;
    char *input, *output;
    struct staging strides;
};

struct host_calls {
    MPI_Comm ranks; /* in the order of their lanes */
    struct host_member *members;
    int count, streams;
    bool in_place;
    MPI_Datatype type;
    MPI_Op op;

    /* Only where some rank has several lanes. */
    int *owners; /* by the lane's rank in the collective */
    char *partial;
    MPI_Request *requests;
};

/* Collective. It keeps `members`, and sorts them. */
void host_calls_open(struct host_calls *calls, MPI_Comm ranks, struct host_member *members,
                     int count, int streams, bool in_place);
/* One operation for each stream. */
void host_calls_run(const struct host_calls *calls);
void host_calls_close(struct host_calls *calls);
