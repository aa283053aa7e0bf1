#include "lane/job/pool.h"

enum status pool_reset(struct pool *pool, uint64_t bytes)
{
    pool->used_bytes = 0;
    if (pool->bytes == bytes)
        return STATUS_OK;
    pool_close(pool);
    void *memory = NULL;
    TRY(comm_allocate(bytes, &memory));
    *pool = (struct pool){.memory = memory, .bytes = bytes};
    return STATUS_OK;
}

enum status pool_take(struct pool *pool, uint64_t bytes, void **memory)
{
    if (bytes > pool->bytes - pool->used_bytes)
        return FAIL(STATUS_FAULT, "the buffers outgrow the memory that was planned for them");
    *memory = pool->memory + pool->used_bytes;
    pool->used_bytes += bytes;
    return STATUS_OK;
}

enum status pool_register(struct pool *pool, struct comm *comm,
                          const struct collective_settings *settings)
{
    const bool symmetric = settings->registration == REGISTER_SYMMETRIC;
    if (pool->comm)
        return STATUS_OK;
    if (symmetric && nccl_hides_symmetry(comm_version()) && !settings->allows_unconfirmed)
        return FAIL(STATUS_UNSUPPORTED, "NCCL 2.27 does not tell whether a window got symmetric "
                                        "memory: use NCCL 2.28 or later, or --register local");
    TRY(comm_register(comm, pool->memory, pool->bytes, symmetric, &pool->registered));
    pool->comm = comm;
    return STATUS_OK;
}

void pool_close(struct pool *pool)
{
    if (pool->comm)
        comm_deregister(pool->comm, pool->registered);
    if (pool->memory)
        comm_free(pool->memory);
    *pool = (struct pool){0};
}
