/* The planner gives CPU lanes the mpi transport, so nothing should arrive here. */
#include "backend/comm.h"

static enum status refuse(void)
{
    return FAIL(STATUS_FAULT, "the CPU backend has no NCCL");
}

enum status comm_make_id(struct comm_id *id)
{
    (void)id;
    return refuse();
}

enum status comm_create(const struct comm_id *id, int rank, int ranks, struct comm **comm)
{
    (void)id, (void)rank, (void)ranks, (void)comm;
    return refuse();
}

void comm_destroy(struct comm *comm)
{
    (void)comm;
}

enum status comm_allreduce(struct comm *comm, struct stream *stream, const float *from, float *to,
                           uint64_t count)
{
    (void)comm, (void)stream, (void)from, (void)to, (void)count;
    return refuse();
}

enum status comm_wait(struct comm *comm, struct stream *stream)
{
    (void)comm, (void)stream;
    return refuse();
}
