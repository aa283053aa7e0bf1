/* The commit groups of cp_async, TMA stores and wgmma, which all count in the same way. */
#include <stdlib.h>
#include <string.h>

#include "sm.h"

void queue_add(struct queue *queue, uint32_t address)
{
    if (queue->count == queue->capacity) {
        const int capacity = 2 * queue->capacity + 16;
        struct held *held = realloc(queue->held, (size_t)capacity * sizeof *held);
        if (!held)
            abort();
        queue->held = held;
        queue->capacity = capacity;
    }
    queue->held[queue->count++] = (struct held){address, queue->committed};
}

int queue_due(const struct queue *queue, int pending)
{
    int count = 0;
    while (count < queue->count && queue->held[count].group < queue->committed - pending)
        count++;
    return count;
}

void queue_drop(struct queue *queue, int count)
{
    queue->count -= count;
    if (queue->count)
        memmove(queue->held, queue->held + count, (size_t)queue->count * sizeof *queue->held);
}

void queue_clear(struct queue *queue)
{
    queue->count = queue->committed = 0;
}
