/* A copy counts as done only at the cp_async_wait that covers it. Its bytes move at once, which no
 * kernel can tell: touching them before the wait is a fault. */
#include <string.h>

#include "instructions.h"
#include "sm.h"

static struct queue queues[THREADS_MAX];

void cp_async_start_cluster(void)
{
    for (int i = 0; i < sm.warp_count * WARP; i++)
        queue_clear(&queues[i]);
}

void gpusim_cp_async(uint32_t to, const void *from, bool present)
{
    const struct actor by = actor_of(sm.running, "cp_async");
    require_target(SIM_SM80, by.name);
    char *chunk = shared_start_fill(sm.running->warp->block, to, &by, BY_CP_ASYNC);
    queue_add(&queues[sm.running->id], to);
    if (!present) {
        memset(chunk, 0, CHUNK);
        return;
    }
    if ((uintptr_t)from % CHUNK)
        fault_with(cudaErrorMisalignedAddress,
                   "misaligned access: the source of cp_async needs a multiple of 16 bytes");
    global_touch(from, CHUNK, false);
    memcpy(chunk, from, CHUNK);
}

void gpusim_cp_async_commit(void)
{
    queues[sm.running->id].committed++;
}

void gpusim_cp_async_wait(int pending)
{
    struct queue *queue = &queues[sm.running->id];
    require_target(SIM_SM80, "cp_async_wait");
    const int due = queue_due(queue, pending);
    for (int i = 0; i < due; i++)
        shared_end_fill(sm.running->warp->block, queue->held[i].address, sm.running->id);
    queue_drop(queue, due);
}
