/* Threads are fibers. Each warp runs until all its lanes are parked, and then the next one does.
 * When nothing can run, a TMA load lands; when none is left either, the kernel is deadlocked. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#include "sm.h"

/* For __builtin_setjmp. Unlike swapcontext it makes no system call, and a warp's sum switches
 * fibers hundreds of times. */
typedef void *place[5];

/* Callers must not assume that a register survives because the function does not name it. */
#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif

struct fiber {
    place place;
    struct fiber *next_idle;
};

struct sm sm;
char stacks[THREADS_MAX][STACK_BYTES];
struct sim_thread gpusim_thread;

static struct fiber fibers[THREADS_MAX], *idle;
static int fiber_count;
static place scheduler, abandon;

static struct {
    int warps[WARPS_MAX];
    bool last_lane_first;
    uint64_t random; /* 0 for a fixed order */
} order;

static OPAQUE __attribute__((noreturn)) void jump(place to)
{
    __builtin_longjmp(to, 1);
}

static OPAQUE void switch_over(place from, place to)
{
    if (!__builtin_setjmp(from))
        jump(to);
}

static void report(const struct thread *thread, const char *what)
{
    sim_say("kernel %s, block %u, thread %d: %s", sm.kernel->name, thread->warp->block->index.x,
            thread->number, what);
}

void fault_with(cudaError_t code, const char *format, ...)
{
    char what[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    report(sm.running, what);
    sm.device->fault = code;
    jump(abandon);
}

void require_target(enum sim_target target, const char *instruction)
{
    if (sm.kernel->target < target)
        fault_with(cudaErrorIllegalInstruction, "%s needs a kernel that is listed with %s",
                   instruction, target == SIM_SM80 ? "SIMULATE_SM80" : "SIMULATE_SM90A");
}

void park(void)
{
    switch_over(sm.running->fiber->place, scheduler);
}

void gather(const struct instruction *instruction, void *operands)
{
    struct warp *warp = sm.running->warp;
    if (!warp->gathered)
        require_target(instruction->target, instruction->name);
    else if (warp->instruction != instruction)
        FAULT("it is at %s while other lanes of its warp are at %s", instruction->name,
              warp->instruction->name);
    warp->instruction = instruction;
    warp->gathered |= 1U << sm.running->id % WARP;
    sm.running->operands = operands;
    park();
}

bool warp_is_at(const struct warp *warp, const struct instruction *instruction)
{
    return warp->living && warp->gathered == warp->living && warp->instruction == instruction;
}

void warp_release(struct warp *warp)
{
    warp->runnable |= warp->gathered;
    warp->gathered = 0;
}

void require_whole_warp(const struct warp *warp)
{
    if (warp->living != ALL_LANES)
        FAULT("lane %d did not take part in %s", __builtin_ctz(~warp->living),
              warp->instruction->name);
}

struct warp *warpgroup_gathered(struct warp *warp)
{
    const int start = (int)(warp - warp->block->warps) / WARPGROUP_WARPS * WARPGROUP_WARPS;
    struct warp *first = &warp->block->warps[start];
    require_whole_warp(warp);
    for (int i = 0; i < WARPGROUP_WARPS; i++) {
        if (start + i >= sm.block_warps || !first[i].living)
            FAULT("warp %d did not take part in %s", start + i, warp->instruction->name);
        if (!warp_is_at(&first[i], warp->instruction))
            return NULL;
    }
    return first;
}

void warpgroup_release(struct warp *first)
{
    for (int i = 0; i < WARPGROUP_WARPS; i++)
        warp_release(&first[i]);
}

/* The warp must have a runnable lane. */
static struct thread *next_lane(const struct warp *warp)
{
    return &warp->lanes[order.last_lane_first ? WARP - 1 - __builtin_clz(warp->runnable)
                                              : __builtin_ctz(warp->runnable)];
}

static void become(struct thread *thread)
{
    thread->warp->runnable &= ~(1U << thread->id % WARP);
    sm.running = thread;
    gpusim_thread.thread = thread->index;
}

static void end_thread(struct thread *thread)
{
    struct warp *warp = thread->warp;
    if (warp->sums_in_flight)
        FAULT("it returns while a wgmma is in flight: a wgmma_wait is missing");
    thread->fiber = NULL;
    warp->living &= ~(1U << thread->id % WARP);
    if (!warp->living && --warp->block->living_warps == 0 && sm.kernel->target == SIM_SM90A) {
        tma_end_block(warp->block);
        mbarriers_end_block(warp->block);
    }
}

/* A fiber takes one new thread after another, so a kernel that never waits needs only one. */
static void run_threads(void)
{
    struct fiber *self = sm.running->fiber;
    for (;;) {
        const struct warp *warp = sm.running->warp;
        sm.kernel->call(sm.arguments);
        end_thread(sm.running);
        if (warp->runnable && !next_lane(warp)->fiber) {
            become(next_lane(warp));
            sm.running->fiber = self;
        } else {
            self->next_idle = idle;
            idle = self;
            switch_over(self->place, scheduler);
        }
    }
}

static OPAQUE void start_on_new_fiber(struct thread *thread)
{
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stacks[fiber_count], .ss_size = STACK_BYTES};
    makecontext(&context, run_threads, 0);
    thread->fiber = &fibers[fiber_count++];
    if (!__builtin_setjmp(scheduler))
        setcontext(&context);
}

static void resume(struct thread *thread)
{
    become(thread);
    if (!thread->fiber && idle) {
        thread->fiber = idle;
        idle = idle->next_idle;
    }
    if (thread->fiber)
        switch_over(scheduler, thread->fiber->place);
    else
        start_on_new_fiber(thread);
}

/* False if no lane could run. */
static bool run_warp(struct warp *warp)
{
    for (bool ran = false;; ran = true) {
        if (warp->gathered && warp->gathered == warp->living) {
            sm.running = &warp->lanes[__builtin_ctz(warp->gathered)];
            warp->instruction->attempt(warp);
        }
        if (!warp->runnable)
            return ran;
        shared_switch_to(warp->block);
        gpusim_thread.block = warp->block->index;
        while (warp->runnable)
            resume(next_lane(warp));
    }
}

static int random_below(int limit)
{
    order.random = order.random * 6364136223846793005U + 1442695040888963407U;
    return (int)((order.random >> 33) % (unsigned)limit);
}

static void shuffle_order(void)
{
    order.last_lane_first = random_below(2);
    for (int i = sm.warp_count - 1; i > 0; i--) {
        const int other = random_below(i + 1), warp = order.warps[i];
        order.warps[i] = order.warps[other];
        order.warps[other] = warp;
    }
}

/* Lists what the warps wait for, leaving out those that wait like the one before. */
static void report_deadlock(void)
{
    char line[256], previous[sizeof line] = "";
    for (const struct warp *warp = sm.warps; warp < sm.warps + sm.warp_count; warp++) {
        if (!warp->living)
            continue;
        const uint32_t at_mbarrier = warp->living & ~warp->gathered;
        const struct thread *thread =
            &warp->lanes[__builtin_ctz(at_mbarrier ? at_mbarrier : warp->living)];
        const int length = snprintf(line, sizeof line, "deadlock: it waits at %s",
                                    at_mbarrier ? "" : warp->instruction->name);
        if (at_mbarrier)
            mbarrier_describe(thread->operands, line + length, sizeof line - (size_t)length);
        if (warp == warp->block->warps || strcmp(line, previous) != 0)
            report(thread, line);
        memcpy(previous, line, sizeof line);
    }
    sm.device->fault = cudaErrorLaunchFailure;
    jump(abandon);
}

static bool cluster_lives(void)
{
    for (int i = 0; i < sm.block_count; i++)
        if (sm.blocks[i].living_warps)
            return true;
    return false;
}

static OPAQUE void run_warps(void)
{
    while (cluster_lives()) {
        bool ran = false;
        if (order.random)
            shuffle_order();
        for (int i = 0; i < sm.warp_count; i++)
            ran |= run_warp(&sm.warps[order.warps[i]]);
        if (!ran && !tma_land_one())
            report_deadlock();
    }
}

void scheduler_start_kernel(dim3 block_size)
{
    const bool backwards = sim_fault("warps-backwards", sm.device->which.gpu);
    order.last_lane_first = backwards;
    order.random = (uint64_t)sim_fault("warps-random", sm.device->which.gpu);
    for (int w = 0; w < sm.warp_count; w++) {
        struct block *block = &sm.blocks[w / sm.block_warps];
        order.warps[w] = backwards ? sm.warp_count - 1 - w : w;
        sm.warps[w] = (struct warp){.id = w, .block = block, .lanes = &sm.threads[w * WARP]};
    }
    for (int rank = 0; rank < sm.block_count; rank++) {
        struct warp *warps = &sm.warps[rank * sm.block_warps];
        uint3 index = {0, 0, 0};
        sm.blocks[rank] = (struct block){.rank = rank, .warps = warps};
        for (int t = 0; t < sm.block_warps * WARP; t++) {
            const int id = warps->id * WARP + t;
            sm.threads[id] =
                (struct thread){.index = index, .number = t, .id = id, .warp = &warps[t / WARP]};
            if (++index.x == block_size.x)
                index = (uint3){0, index.y + 1, index.z};
            if (index.y == block_size.y)
                index = (uint3){0, 0, index.z + 1};
        }
    }
}

void scheduler_run_cluster(void)
{
    for (struct warp *warp = sm.warps; warp < sm.warps + sm.warp_count; warp++) {
        const int lanes = sm.block_threads - warp->lanes->number;
        warp->living = warp->runnable = lanes < WARP ? (1U << lanes) - 1 : ALL_LANES;
        warp->block->living_warps = sm.block_warps;
    }
    if (!__builtin_setjmp(abandon)) {
        run_warps();
    } else { /* the fibers stopped in the middle of the kernel */
        fiber_count = 0;
        idle = NULL;
    }
    sm.running = NULL;
}
