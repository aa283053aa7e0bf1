/* A block's threads are fibers that run until a barrier parks them. The kernels are compiled with
 * the compiler's thread and alignment instrumentation, and this file stands in for the run-time
 * libraries behind it: so every load and store comes here, to be checked against the kernel's own
 * allocations and, in shared memory, for races between two barriers. */
#include "executor.h"

#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "runtime.h"

enum { THREADS_MAX = 1024, STACK_BYTES = 64 << 10, SHARED_WORDS_MAX = 1 << 18, SEVERAL = -1 };

struct fiber {
    ucontext_t context;
    int thread;
    bool parked;
};

/* Who touched a word of shared memory last, and between which barriers. */
struct word {
    uint64_t written, read;
    int writer, reader;
};

struct sim_thread gpusim_thread;

static struct fiber fibers[THREADS_MAX], *fiber;
static char stacks[THREADS_MAX][STACK_BYTES];
static struct word words[SHARED_WORDS_MAX];
static ucontext_t scheduler;
static uint64_t epoch, block_epoch;

static struct {
    const struct sim_kernel *kernel;
    struct device *device;
    void *arguments[SIM_PARAMETERS_MAX];
    struct allocation reachable[SIM_PARAMETERS_MAX];
    int reachable_count, threads, next_thread;
    const char *unreachable; /* why some argument is not among them */
    double bytes;
    char *last_store_end;
} now;

static void fault(cudaError_t code, const char *what)
{
    sim_say("kernel %s, block %u, thread %d: %s", now.kernel->name, gpusim_thread.block.x,
            fiber->thread, what);
    now.device->fault = code;
    setcontext(&scheduler);
}

static void touch_shared(size_t offset, size_t bytes, bool store)
{
    for (struct word *w = &words[offset / 4]; w <= &words[(offset + bytes - 1) / 4]; w++) {
        if ((w->written == epoch && w->writer != fiber->thread) ||
            (store && w->read == epoch && w->reader != fiber->thread))
            fault(cudaErrorLaunchFailure, "race in shared memory: a barrier is missing");
        if (!store && w->written < block_epoch)
            fault(cudaErrorLaunchFailure, "read of shared memory that no thread has written "
                                          "before a barrier");
        if (store) {
            w->written = epoch;
            w->writer = fiber->thread;
        } else {
            w->reader = w->read == epoch && w->reader != fiber->thread ? SEVERAL : fiber->thread;
            w->read = epoch;
        }
    }
}

static void touch(char *address, size_t bytes, bool store)
{
    if (!fiber) /* a constructor of the instrumented file */
        return;
    if (address >= now.kernel->shared_start && address < now.kernel->shared_end) {
        touch_shared((size_t)(address - now.kernel->shared_start), bytes, store);
        return;
    }
    if (!memory_is_device(address)) /* the thread's own stack, or a constant */
        return;
    for (int i = 0; i < now.reachable_count; i++) {
        const struct allocation *a = &now.reachable[i];
        if (address >= a->backing && address + bytes <= a->backing + a->bytes) {
            now.bytes += (double)bytes;
            now.last_store_end = store ? address + bytes : now.last_store_end;
            return;
        }
    }
    fault(cudaErrorIllegalAddress, now.unreachable ? now.unreachable
                                   : store         ? "store out of bounds"
                                                   : "load out of bounds");
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the compiler's names */
#define HOOK(name, bytes, store)                                                                   \
    void __tsan_##name(void *address)                                                              \
    {                                                                                              \
        touch(address, bytes, store);                                                              \
    }
#define HOOKS(bytes)                                                                               \
    HOOK(read##bytes, bytes, false)                                                                \
    HOOK(write##bytes, bytes, true)                                                                \
    HOOK(unaligned_read##bytes, bytes, false) HOOK(unaligned_write##bytes, bytes, true)
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

void __tsan_read_range(void *address, size_t bytes)
{
    touch(address, bytes, false);
}

void __tsan_write_range(void *address, size_t bytes)
{
    touch(address, bytes, true);
}

void __tsan_init(void)
{
}

void __tsan_func_entry(void *caller)
{
    (void)caller;
}

void __tsan_func_exit(void)
{
}

void __ubsan_handle_type_mismatch_v1(void *site, void *address)
{
    (void)site, (void)address;
    fault(cudaErrorMisalignedAddress, "misaligned access");
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void become(int thread)
{
    const dim3 size = gpusim_thread.block_size;
    const unsigned t = (unsigned)thread;
    fiber->thread = thread;
    gpusim_thread.thread = (uint3){t % size.x, t / size.x % size.y, t / size.x / size.y};
}

void gpusim_barrier(void)
{
    fiber->parked = true;
    swapcontext(&fiber->context, &scheduler);
}

/* A fiber takes one thread after another, so a kernel without barriers needs only one. */
static void run_threads(void)
{
    while (now.next_thread < now.threads) {
        become(now.next_thread++);
        now.kernel->call(now.arguments);
    }
}

static void resume(struct fiber *next)
{
    fiber = next;
    fiber->parked = false;
    swapcontext(&scheduler, &fiber->context);
    fiber = NULL;
}

static void start_fiber(int index)
{
    ucontext_t *context = &fibers[index].context;
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = STACK_BYTES};
    context->uc_link = &scheduler;
    makecontext(context, run_threads, 0);
    resume(&fibers[index]);
}

static void run_block(void)
{
    int count = 0;
    block_epoch = ++epoch;
    for (now.next_thread = 0; now.next_thread < now.threads && !now.device->fault;)
        start_fiber(count++);
    for (bool any = true; any;) {
        any = false;
        epoch++;
        for (int i = 0; i < count && !now.device->fault; i++) {
            if (fibers[i].parked) {
                any = true;
                fiber = &fibers[i];
                become(fiber->thread);
                resume(fiber);
            }
        }
    }
}

/* The kernel gets the real address of its own device's memory, and nothing else that it can use. */
static void *translate(void *pointer)
{
    const struct allocation *a = memory_find(pointer);
    if (a && a->device == now.device) {
        now.reachable[now.reachable_count++] = *a;
        return a->backing + ((char *)pointer - a->address);
    }
    if (pointer)
        now.unreachable = a ? "it uses another device's pointer"
                            : "it uses a pointer to host memory, or to freed memory";
    return pointer ? memory_forbidden() : NULL;
}

bool executor_run(void *payload, struct device *device)
{
    struct sim_launch *launch = payload;
    const dim3 grid = launch->grid, block = launch->block;
    if (!gpusim_may_run(device))
        return false;
    memset(&now, 0, sizeof now);
    now.kernel = launch->kernel;
    now.device = device;
    now.threads = (int)(block.x * block.y * block.z);
    for (int i = 0; i < now.kernel->parameter_count; i++) {
        now.arguments[i] = &launch->arguments[i];
        if (now.kernel->parameters[i].pointer)
            launch->arguments[i].pointer = translate(launch->arguments[i].pointer);
    }
    gpusim_thread.grid_size = grid;
    gpusim_thread.block_size = block;
    /* Last block first: CUDA promises no order. */
    for (uint64_t b = (uint64_t)grid.x * grid.y * grid.z; b-- > 0 && !device->fault;) {
        gpusim_thread.block = (uint3){(unsigned)(b % grid.x), (unsigned)(b / grid.x % grid.y),
                                      (unsigned)(b / grid.x / grid.y)};
        run_block();
    }
    if (now.kernel->measured && now.last_store_end)
        gpusim_corrupt(device, now.last_store_end);
    gpusim_charge(now.kernel->measured ? now.bytes : 0, 0);
    return true;
}
