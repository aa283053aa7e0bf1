/* The mpi transport as a benchmark: plain MPI calls in the ranks. They work on private buffers,
 * since memory shared with a lane is several percent slower. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/text.h"
#include "cluster/exchange.h"

struct buffers {
    struct slots slots; /* a slot for each stream */
    size_t bytes;       /* of one lane's slots */
    int lanes;
    float *staged[GPUS_MAX];
    float *inputs, *partial, *output;
};

static void step(MPI_Comm ranks, const struct buffers *b)
{
    const size_t floats = b->bytes / sizeof(float);
    const int length = (int)b->slots.length;
    const float *input = b->inputs;
    if (b->lanes > 1) { /* summing a rank's own lanes is part of the work */
        for (size_t i = 0; i < floats; i++)
            b->partial[i] = input[i] + input[floats + i];
        for (size_t lane = 2; lane < (size_t)b->lanes; lane++)
            for (size_t i = 0; i < floats; i++)
                b->partial[i] += input[lane * floats + i];
        input = b->partial;
    }
    if (b->slots.count == 1) {
        MPI_Allreduce(input, b->output, length, MPI_FLOAT, MPI_SUM, ranks);
        return;
    }
    MPI_Request requests[STREAMS_MAX];
    for (uint64_t slot = 0; slot < b->slots.count; slot++)
        MPI_Iallreduce(input + slot * b->slots.stride, b->output + slot * b->slots.stride, length,
                       MPI_FLOAT, MPI_SUM, ranks, &requests[slot]);
    for (uint64_t slot = 0; slot < b->slots.count; slot++)
        MPI_Wait(&requests[slot], MPI_STATUS_IGNORE);
}

static struct window time_steps(MPI_Comm ranks, const struct buffers *b, uint64_t steps)
{
    step(ranks, b); /* a network registers new buffers at their first use */
    memset(b->output, 0xff, b->bytes);
    MPI_Barrier(ranks);
    struct window window = {.start = clock_seconds()};
    while (steps-- > 0)
        step(ranks, b);
    window.end = clock_seconds();
    window.device_seconds = window.end - window.start;
    return window;
}

void host_allreduce(MPI_Comm ranks, struct crew_lane *lanes, int count)
{
    struct buffers b = {.slots = lanes[0].reply.slots, .lanes = count};
    b.bytes = b.slots.count * b.slots.stride * sizeof(float);
    b.inputs = allocate((size_t)count, b.bytes);
    b.partial = allocate(count > 1, b.bytes);
    b.output = allocate(1, b.bytes);
    for (int i = 0; i < count; i++) {
        b.staged[i] = mmap(NULL, b.bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                           lanes[i].attached_fd, 0);
        if (b.staged[i] != MAP_FAILED) {
            memcpy((char *)b.inputs + (size_t)i * b.bytes, b.staged[i], b.bytes);
            continue;
        }
        /* The other ranks are waiting in MPI, so take part, and fail afterwards. */
        lanes[i].state = LANE_FAILED;
        lanes[i].reply.status = STATUS_FAULT;
        TEXT_SET(lanes[i].reply.text, "the rank cannot map the lane's data: %s", strerror(errno));
    }
    struct window window = time_steps(ranks, &b, lanes[0].reply.steps);
    for (int i = 0; i < count; i++) {
        lanes[i].order.window = window;
        if (b.staged[i] != MAP_FAILED) {
            memcpy(b.staged[i], b.output, b.bytes);
            munmap(b.staged[i], b.bytes);
        }
    }
    free(b.inputs);
    free(b.partial);
    free(b.output);
}
