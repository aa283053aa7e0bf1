/* The device memory that a lane registers with NCCL: one allocation, which holds a job's buffers.
 * A sweep keeps it from size to size, because NCCL 2.27 never reuses a window's address space. */
#pragma once

#include "lane/backend/comm.h"
#include "shared/protocol/collective_facts.h"

struct pool {
    char *memory;
    uint64_t bytes, used_bytes;
    struct comm *comm; /* that it is registered with, or NULL */
    struct registered *registered;
};

/* Makes it an empty pool of that size. One that already has the size stays registered. */
enum status pool_reset(struct pool *pool, uint64_t bytes);
enum status pool_take(struct pool *pool, uint64_t bytes, void **memory);
/* All ranks must register alike. Does nothing if the pool is registered already. */
enum status pool_register(struct pool *pool, struct comm *comm,
                          const struct collective_settings *settings);
/* Must come before its communicator is destroyed. */
void pool_close(struct pool *pool);
