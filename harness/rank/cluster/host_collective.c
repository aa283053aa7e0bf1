/* The mpi transport as a benchmark: plain MPI calls in the ranks. They work on private buffers,
 * since memory shared with a lane is several percent slower. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "rank/cluster/exchange.h"
#include "rank/cluster/host_calls.h"
#include "shared/base/clock.h"
#include "shared/base/text.h"

/* A lane's two buffers, one after the other as it staged them. */
struct copy {
    char *staged, *own;
    size_t bytes, output_start;
};

struct group {
    struct host_calls calls;
    struct copy copies[GPUS_MAX];
    struct collective_settings settings;
};

/* From order to order of one job, so that its pages are found only once. */
static struct room {
    char *memory;
    size_t bytes;
} rooms[GPUS_MAX];

void host_collective_release(void)
{
    for (int i = 0; i < GPUS_MAX; i++) {
        free(rooms[i].memory);
        rooms[i] = (struct room){0};
    }
}

static void load(const struct copy *copy, bool input_too)
{
    if (copy->output_start)
        memset(copy->own + copy->output_start, 0xff, copy->bytes - copy->output_start);
    if (copy->staged != MAP_FAILED && (input_too || !copy->output_start))
        memcpy(copy->own, copy->staged, copy->output_start ? copy->output_start : copy->bytes);
}

static void open_copy(struct lane_link *lane, const struct task *task, struct room *room,
                      struct copy *copy, struct host_member *member)
{
    const struct staging staging = lane->reply.staging;
    const size_t slots = (size_t)task->slots, width = dtype_bytes(task->call.dtype);
    const struct collective_buffers layout =
        collective_buffers(task->call, task->collective.in_place);
    *copy = (struct copy){.output_start =
                              task->collective.in_place ? 0 : slots * staging.input_stride_bytes};
    copy->bytes = copy->output_start + slots * staging.output_stride_bytes;
    copy->staged = mmap(NULL, copy->bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                        lane->attached_fd, 0);
    if (copy->staged == MAP_FAILED) {
        /* The other ranks are waiting in MPI, so take part, and fail afterwards. */
        lane->state = LANE_FAILED;
        lane->reply.status = STATUS_FAULT;
        TEXT_SET(lane->reply.text, "the rank cannot map its worker's data: %s", strerror(errno));
    }
    if (room->bytes != copy->bytes) {
        free(room->memory);
        *room = (struct room){.memory = allocate(1, copy->bytes), .bytes = copy->bytes};
    }
    copy->own = room->memory;
    load(copy, true);
    *member = (struct host_member){.call = task->call,
                                   .input = copy->own + layout.input_offset * width,
                                   .output = copy->own + copy->output_start +
                                             layout.output_offset * width,
                                   .strides = staging};
}

static void close_copy(const struct copy *copy)
{
    if (copy->staged != MAP_FAILED) {
        memcpy(copy->staged + copy->output_start, copy->own + copy->output_start,
               copy->bytes - copy->output_start);
        munmap(copy->staged, copy->bytes);
    }
}

static struct window time_steps(const struct group *g, uint64_t steps, int calls_in_a_step)
{
    const enum blocking blocking = g->settings.blocking;
    MPI_Barrier(g->calls.ranks);
    struct window window = {.start = clock_seconds()};
    while (steps-- > 0) {
        for (int call = 0; call < calls_in_a_step; call++)
            host_calls_run(&g->calls);
        if (blocking != BLOCK_AND_MEET && blocking != BLOCK_AND_MEET_UNTIMED)
            continue;
        const double before = clock_seconds();
        MPI_Barrier(g->calls.ranks);
        window.start += blocking == BLOCK_AND_MEET_UNTIMED ? clock_seconds() - before : 0;
    }
    window.end = clock_seconds();
    window.device_seconds = window.end - window.start;
    return window;
}

void host_collective(MPI_Comm ranks, const struct measurement *m, struct lane_link *const *lanes,
                     int count)
{
    struct group *g = allocate(1, sizeof *g);
    const struct order *order = &lanes[0]->order;
    struct host_member members[GPUS_MAX];
    g->settings = m->collective;
    for (int i = 0; i < count; i++) {
        const struct task task = measurement_task(m, lanes[i]->position);
        open_copy(lanes[i], &task, &rooms[i], &g->copies[i], &members[i]);
    }
    host_calls_open(&g->calls, ranks, members, count, m->streams, m->collective.in_place);

    if (order->phase == PHASE_MEASURE) {
        host_calls_run(&g->calls); /* a network registers new buffers at their first use */
        for (int i = 0; i < count; i++)
            load(&g->copies[i], false);
    }
    struct window window = {0};
    if (order->phase == PHASE_LATENCY)
        for (uint64_t step = 0; step < order->steps; step++)
            lanes[0]->order.latencies.seconds[step] = (float)time_steps(g, 1, 1).device_seconds;
    else
        window =
            time_steps(g, order->steps,
                       order->phase != PHASE_ONCE && g->settings.fused ? g->settings.fused : 1);

    for (int i = 0; i < count; i++) {
        lanes[i]->order.window = window;
        close_copy(&g->copies[i]);
    }
    host_calls_close(&g->calls);
    free(g);
}
