/* The simulated multiprocessor: what the files of this folder share. It runs one cluster at a time,
 * and a kernel without clusters has clusters of one block. */
#pragma once

#include "executor.h"
#include "runtime.h"

#pragma GCC visibility push(hidden)

enum { WARP = 32, WARPGROUP_WARPS = 4, WARPGROUP = WARPGROUP_WARPS * WARP };
enum { WARPS_MAX = SIM_CLUSTER_MAX * 32, THREADS_MAX = WARPS_MAX * WARP };
enum { WARPGROUPS_MAX = WARPS_MAX / WARPGROUP_WARPS, MBARRIERS_MAX = 128 };
enum { CHUNK = 16 }; /* the bytes in which asynchronous work and ldmatrix move shared memory */

#define ALL_LANES UINT32_MAX

struct block {
    uint3 index;
    int rank; /* in the cluster */
    struct warp *warps;
    int living_warps;
};

struct thread {
    uint3 index;
    int number; /* in the block */
    int id;     /* in the cluster */
    struct warp *warp;
    struct fiber *fiber;
    void *operands; /* of the instruction or mbarrier that it waits at */
    int fenced;     /* the time of its last fence_proxy_async */
};

/* The masks have a bit for each lane. */
struct warp {
    int id; /* in the cluster */
    struct block *block;
    struct thread *lanes;
    uint32_t living, runnable, gathered;
    const struct instruction *instruction; /* where the gathered lanes are */
    bool sums_in_flight;
};

extern struct sm {
    const struct sim_kernel *kernel;
    struct device *device;
    void *arguments[SIM_PARAMETERS_MAX];
    int block_count, block_threads, block_warps, warp_count;
    uint32_t dynamic_bytes;
    struct block blocks[SIM_CLUSTER_MAX];
    struct warp warps[WARPS_MAX];
    struct thread threads[THREADS_MAX];
    struct thread *running; /* NULL outside a kernel */
} sm;

/* scheduler.c */

/* Not a power of two, or the tops of all stacks would compete for the same lines of the cache. */
enum { STACK_BYTES = (64 << 10) + 576 };
extern char stacks[THREADS_MAX][STACK_BYTES];

/* An instruction that lanes execute together. */
struct instruction {
    const char *name;
    enum sim_target target;
    /* Called while all living lanes of the warp are at it, until it releases them. */
    void (*attempt)(struct warp *warp);
};

void scheduler_start_kernel(dim3 block_size);
void scheduler_run_cluster(void);
/* Reports it for the running thread, faults the device and abandons the kernel. */
_Noreturn void fault_with(cudaError_t code, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define FAULT(...) fault_with(cudaErrorLaunchFailure, __VA_ARGS__)
/* Faults unless the kernel was declared for a GPU that has this instruction. */
void require_target(enum sim_target target, const char *instruction);
/* Parks the running thread until something makes its lane runnable. */
void park(void);
/* Parks it at the instruction. */
void gather(const struct instruction *instruction, void *operands);
bool warp_is_at(const struct warp *warp, const struct instruction *instruction);
void warp_release(struct warp *warp);
/* Faults if a lane has returned. */
void require_whole_warp(const struct warp *warp);
/* The first warp of this one's warpgroup if all four are at the same instruction, or NULL. */
struct warp *warpgroup_gathered(struct warp *warp);
void warpgroup_release(struct warp *first);

/* clocks.c: what happens before what.
 *
 * An agent is whatever touches shared memory: a thread, a warp's ldmatrix, a warpgroup's wgmma, or
 * the TMA loads of one mbarrier. A clock has a time for each agent: all that the agent did before
 * that time is known to be over. Each warp has a clock, and barriers pass clocks on. */

enum { AGENTS_MAX = 2 * THREADS_MAX + WARPS_MAX + WARPGROUPS_MAX + MBARRIERS_MAX };

struct clock {
    int at[AGENTS_MAX];
};

extern struct clocks {
    int now, cluster_start;
    /* Where each kind of agent starts; threads start at 0. A thread's proxy fences count as an
     * agent too, whose time is that of the last fence known. */
    int warps, fences, warpgroups, mbarriers, count;
    struct clock of_warp[WARPS_MAX];
} clocks;

void clocks_start_cluster(void);
/* Sets the time back to 0, between clusters. shared_forget must go with it. */
void clocks_rewind(void);
/* A time that is later than all that has happened. */
int clock_tick(void);
void clock_clear(struct clock *clock);
void clock_join(struct clock *into, const struct clock *from);
/* Adds all that the thread has done or knows of. */
void clock_publish(struct clock *into, const struct thread *thread);
/* A barrier among the warps that have a bit in the mask. */
void clocks_synchronize(uint64_t warps);
/* What all four warps know. */
void clock_of_warpgroup(struct clock *out, const struct warp *first);

/* shared.c: shared memory and its checks. Addresses are those of shared_address(). */

enum { NO_THREAD = -1 };

/* Who makes an access, and what is known to be over by then. */
struct actor {
    const char *name;
    int thread; /* an id, or NO_THREAD */
    const struct clock *clock;
};

struct actor actor_of(const struct thread *thread, const char *name);

/* The asynchronous work that can hold a chunk. */
enum holder { BY_NOBODY, BY_CP_ASYNC, BY_TMA_LOAD, BY_TMA_STORE, BY_WGMMA };

void shared_start_cluster(void);
/* Drops the times of all earlier accesses. */
void shared_forget(void);
/* Puts the block's copy of the __shared__ variables where the kernel's code expects them. */
void shared_switch_to(const struct block *block);
/* Checks a plain access. False if the pointer is not to shared memory. */
bool shared_touch(const char *pointer, size_t bytes, bool store);
/* The bytes at an address, which must be in bounds and a multiple of their number. */
char *shared_bytes(const struct block *block, uint32_t address, uint32_t bytes, const char *user);
/* Each checks one access to a chunk and returns its bytes. The read is recorded as the agent's. */
const char *shared_read_chunk(const struct block *block, uint32_t address, const struct actor *by,
                              int agent);
char *shared_write_chunk(const struct block *block, uint32_t address, const struct actor *by);
/* Nothing may touch a chunk between the start and the end of a fill. */
char *shared_start_fill(const struct block *block, uint32_t address, const struct actor *by,
                        enum holder holder);
void shared_end_fill(const struct block *block, uint32_t address, int agent);
/* Nothing may write a chunk between these two. Only its first `bytes` need to have been written. */
const char *shared_start_read(const struct block *block, uint32_t address, uint32_t bytes,
                              const struct actor *by, enum holder holder);
void shared_end_read(const struct block *block, uint32_t address, const struct actor *by,
                     int agent);
/* Stores an mbarrier, after which no other access may touch its 8 bytes. */
void shared_place_mbarrier(uint32_t address);

/* queue.c: chunks that asynchronous work holds, oldest first, in groups that a commit closes. */

struct queue {
    struct held {
        uint32_t address;
        int group;
    } * held;
    int count, capacity, committed;
};

void queue_add(struct queue *queue, uint32_t address);
/* How many chunks are in the committed groups, leaving out the newest `pending` groups. */
int queue_due(const struct queue *queue, int pending);
void queue_drop(struct queue *queue, int count);
void queue_clear(struct queue *queue);

/* global.c: device memory. */

void global_start_kernel(void);
/* The kernel gets the real address of its own device's memory, and nothing else that it can use. */
void *global_translate(void *pointer);
/* Checks an access through a pointer that the kernel was given. */
void global_touch(const char *pointer, size_t bytes, bool store);
/* The same for an access that must lie in this allocation. */
void global_touch_in(const struct allocation *allocation, const char *pointer, size_t bytes,
                     bool store);
/* Applies the faults that spoil results, and charges the kernel's time. */
void global_end_kernel(void);

/* mbarrier.c */

struct mbarrier;
void mbarriers_start_cluster(void);
/* The block's mbarrier at that address, which the running thread is about to use. */
struct mbarrier *mbarrier_use(const struct block *block, uint32_t address, const char *user);
int mbarrier_agent(const struct mbarrier *barrier);
bool mbarrier_has_waiters(const struct mbarrier *barrier);
void mbarrier_landed(struct mbarrier *barrier, int bytes);
void mbarrier_describe(const struct mbarrier *barrier, char *out, size_t size);
void mbarriers_end_block(const struct block *block);
/* The block of the cluster with that rank, which must still run. */
const struct block *cluster_block(int rank, const char *user);

/* cp_async.c, tma.c and wgmma.c */

void cp_async_start_cluster(void);
void tma_start_cluster(void);
/* Lands one load that a thread waits for. False if there is none. */
bool tma_land_one(void);
void tma_end_block(const struct block *block);
void wgmma_start_cluster(void);
/* Faults if these bytes of the running thread's own are sums that a wgmma has yet to deliver. */
void wgmma_check_registers(const char *pointer, size_t bytes);

#pragma GCC visibility pop
