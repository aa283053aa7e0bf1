/* A block's threads are fibers that run until a barrier or a shuffle parks them. The kernels are
 * compiled with the compiler's thread and alignment instrumentation, and this file stands in for
 * the run-time libraries behind it: so every load and store comes here, to be checked against the
 * kernel's own allocations, for reading what nothing wrote, and in shared memory for races between
 * two barriers. */
#include "executor.h"

#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "runtime.h"

enum { THREADS_MAX = 1024, STACK_BYTES = 64 << 10, SHARED_WORDS_MAX = 1 << 18, SEVERAL = -1 };

enum { WARP = 32 };
enum wait { RUNNING, AT_SHUFFLE, AT_BARRIER };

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
    bool made;
    int thread;
    enum wait wait;
};

/* What a thread has offered to its warp. A lane is never more than one shuffle ahead of another. */
struct offers {
    unsigned count;
    unsigned long long bits[2];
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
static struct offers offers[THREADS_MAX];
static place scheduler;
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

static OPAQUE __attribute__((noreturn)) void jump(place to)
{
    __builtin_longjmp(to, 1);
}

static OPAQUE void switch_over(place from, place to)
{
    if (!__builtin_setjmp(from))
        jump(to);
}

static void park(enum wait wait)
{
    fiber->wait = wait;
    switch_over(fiber->place, scheduler);
}

static void fault(cudaError_t code, const char *what)
{
    sim_say("kernel %s, block %u, thread %d: %s", now.kernel->name, gpusim_thread.block.x,
            fiber->thread, what);
    now.device->fault = code;
    jump(scheduler);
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
            if (store)
                gpusim_wrote(address, bytes);
            else if (!memory_is_written(address, bytes))
                fault(cudaErrorLaunchFailure, "read of device memory that nothing has written");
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
    park(AT_BARRIER);
}

unsigned long long gpusim_shuffle(unsigned mask, unsigned long long bits, int distance)
{
    const int thread = fiber->thread, partner = thread ^ distance;
    const unsigned turn = offers[thread].count++;
    if (mask != UINT32_MAX || distance >= WARP)
        fault(cudaErrorLaunchFailure, "only shuffles of a whole warp are simulated");
    offers[thread].bits[turn % 2] = bits;
    park(AT_SHUFFLE);
    if (partner >= now.threads || offers[partner].count <= turn)
        fault(cudaErrorLaunchFailure, "a lane that the shuffle names did not take part");
    return offers[partner].bits[turn % 2];
}

/* A fiber takes one thread after another, so a kernel that never waits needs only one. */
static void run_threads(void)
{
    for (;; park(RUNNING)) {
        while (now.next_thread < now.threads) {
            become(now.next_thread++);
            now.kernel->call(now.arguments);
        }
    }
}

static OPAQUE void make_fiber(int index)
{
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = STACK_BYTES};
    makecontext(&context, run_threads, 0);
    fibers[index].made = true;
    if (!__builtin_setjmp(scheduler))
        setcontext(&context);
}

static void resume(int index)
{
    fiber = &fibers[index];
    if (fiber->wait != RUNNING)
        become(fiber->thread);
    fiber->wait = RUNNING;
    if (fiber->made)
        switch_over(scheduler, fiber->place);
    else
        make_fiber(index);
    fiber = NULL;
}

/* False if no fiber was waiting for that. */
static bool resume_all(int count, enum wait wait)
{
    bool any = false;
    for (int i = 0; i < count && !now.device->fault; i++) {
        if (fibers[i].wait == wait) {
            any = true;
            resume(i);
        }
    }
    return any;
}

static void run_block(void)
{
    int count = 0;
    block_epoch = ++epoch;
    memset(offers, 0, (size_t)now.threads * sizeof *offers);
    for (now.next_thread = 0; now.next_thread < now.threads && !now.device->fault;)
        resume(count++);
    do {
        while (resume_all(count, AT_SHUFFLE))
            continue;
        epoch++;
    } while (resume_all(count, AT_BARRIER));
    if (now.device->fault) /* they were abandoned in the middle of the kernel */
        memset(fibers, 0, sizeof fibers);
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
    if (now.last_store_end && strcmp(now.kernel->name, "adamw_update") == 0 &&
        sim_fault("drift", device->which.gpu))
        now.last_store_end[-4] ^= 1; /* the lowest bit of a weight */
    gpusim_charge(now.kernel->measured ? now.bytes : 0, 0);
    return true;
}
