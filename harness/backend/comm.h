/* Collectives between devices: NCCL. The CPU backend has none and refuses. */
#pragma once

#include "backend/backend.h"

struct comm;

struct comm_id {
    char bytes[128];
};

enum status comm_make_id(struct comm_id *id);
/* Returns when all the ranks have called it. */
enum status comm_create(const struct comm_id *id, int rank, int ranks, struct comm **comm);
void comm_destroy(struct comm *comm);

enum status comm_allreduce(struct comm *comm, struct stream *stream, const float *from, float *to,
                           uint64_t count);
/* Like stream_wait, but fails when the communicator does, where the stream would never end. */
enum status comm_wait(struct comm *comm, struct stream *stream);
