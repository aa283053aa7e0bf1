/* Shared memory. Every two bytes remember who wrote and read them, and when; an access races with
 * an earlier one that its clock does not know to be over.
 *
 * A block's addresses are a gap, the dynamic memory, a gap, and then the __shared__ variables of
 * all kernels. */
#include <stdlib.h>
#include <string.h>

#include "instructions.h"
#include "sm.h"

enum { GAP_BYTES = 1024, DYNAMIC_START = GAP_BYTES, DYNAMIC_BYTES_MAX = 256 << 10 };
enum { ADDRESSES = 1 << 20, CELL_BYTES = 2, MBARRIER_BYTES = 8 };

enum content { PLAIN, ATOMIC, MBARRIER };

/* Who made an access, and when. Most accesses cover cells with one history, so comparing `bits`
 * with those of the cell before saves most checks. */
union mark {
    struct {
        int time;
        int16_t agent, content;
    };
    uint64_t bits;
};

/* Of the reads that no later one is known to follow, it keeps the oldest and the newest. */
struct cell {
    union mark write, read[2];
};

struct hold {
    uint16_t readers;
    uint8_t reader, filler; /* enum holder */
};

static struct memory {
    /* The kernel gets the middle third, so that a stray pointer is still recognised. */
    _Alignas(1024) char dynamic[3 * DYNAMIC_BYTES_MAX];
    char saved_variables[ADDRESSES]; /* while another block runs */
    struct cell cells[ADDRESSES / CELL_BYTES];
    struct hold holds[ADDRESSES / CHUNK];
} memories[SIM_CLUSTER_MAX];

static uint32_t variables_start, variables_bytes;
static int resident; /* the rank of the block whose variables are in place */
static int held_count;
static bool in_atomic;

static const struct {
    const char *name, *wait;
} holders[] = {
    [BY_CP_ASYNC] = {"cp_async", "cp_async_wait, or the barrier after it,"},
    [BY_TMA_LOAD] = {"a TMA load", "a wait for its mbarrier"},
    [BY_TMA_STORE] = {"a TMA store", "tma_store_wait_read, or the barrier after it,"},
    [BY_WGMMA] = {"wgmma", "wgmma_wait, or the barrier after it,"},
};

void shared_start_cluster(void)
{
    const uint32_t dynamic_end = DYNAMIC_START + sm.dynamic_bytes;
    variables_bytes = (uint32_t)(sm.kernel->shared_end - sm.kernel->shared_start);
    variables_start = (dynamic_end / GAP_BYTES + 2) * GAP_BYTES +
                      (uint32_t)((uintptr_t)sm.kernel->shared_start % GAP_BYTES);
    if (variables_start + variables_bytes > ADDRESSES) {
        sim_say("the kernels' __shared__ variables have more bytes than the simulator can check");
        abort();
    }
    for (int i = 0; held_count && i < SIM_CLUSTER_MAX; i++)
        memset(memories[i].holds, 0, sizeof memories[i].holds);
    held_count = resident = 0;
    in_atomic = false;
}

void shared_forget(void)
{
    for (int i = 0; i < SIM_CLUSTER_MAX; i++)
        memset(memories[i].cells, 0, sizeof memories[i].cells);
}

void shared_switch_to(const struct block *block)
{
    if (block->rank == resident)
        return;
    memcpy(memories[resident].saved_variables, sm.kernel->shared_start, variables_bytes);
    resident = block->rank;
    memcpy(sm.kernel->shared_start, memories[resident].saved_variables, variables_bytes);
}

char *gpusim_dynamic_shared(void)
{
    return memories[resident].dynamic + DYNAMIC_BYTES_MAX;
}

static inline bool find_address(const char *pointer, uint32_t *address)
{
    const uintptr_t in_variables = (uintptr_t)pointer - (uintptr_t)sm.kernel->shared_start;
    const uintptr_t in_dynamic = (uintptr_t)pointer - (uintptr_t)memories[resident].dynamic;
    if (in_variables < variables_bytes)
        *address = variables_start + (uint32_t)in_variables;
    else if (in_dynamic >= sizeof memories->dynamic)
        return false;
    else if (in_dynamic - DYNAMIC_BYTES_MAX <= sm.dynamic_bytes)
        *address = DYNAMIC_START + (uint32_t)(in_dynamic - DYNAMIC_BYTES_MAX);
    else
        fault_with(cudaErrorIllegalAddress,
                   "shared memory out of bounds: offset %ld, and the launch asked for %u bytes",
                   (long)in_dynamic - DYNAMIC_BYTES_MAX, sm.dynamic_bytes);
    return true;
}

uint32_t gpusim_shared_address(const void *pointer)
{
    uint32_t address = 0;
    if (!find_address(pointer, &address))
        fault_with(cudaErrorIllegalAddress, "shared_address of what is not in shared memory");
    return address;
}

static inline bool is_within(uint32_t address, uint32_t bytes, uint32_t start, uint32_t size)
{
    return address >= start && (uint64_t)address + bytes <= start + size;
}

static inline void check_bounds(uint32_t address, uint32_t bytes, const char *user)
{
    if (!is_within(address, bytes, variables_start, variables_bytes) &&
        !is_within(address, bytes, DYNAMIC_START, sm.dynamic_bytes))
        fault_with(cudaErrorIllegalAddress,
                   "shared memory out of bounds: %s at offset %ld, and the launch asked for %u "
                   "bytes",
                   user, (long)address - DYNAMIC_START, sm.dynamic_bytes);
}

char *shared_bytes(const struct block *block, uint32_t address, uint32_t bytes, const char *user)
{
    struct memory *memory = &memories[block->rank];
    check_bounds(address, bytes, user);
    if (address & (bytes - 1))
        fault_with(cudaErrorMisalignedAddress, "misaligned access: %s needs a multiple of %u bytes",
                   user, bytes);
    if (address < variables_start)
        return memory->dynamic + DYNAMIC_BYTES_MAX + (address - DYNAMIC_START);
    return (block->rank == resident ? sm.kernel->shared_start : memory->saved_variables) +
           (address - variables_start);
}

struct actor actor_of(const struct thread *thread, const char *name)
{
    return (struct actor){name, thread->id, &clocks.of_warp[thread->warp->id]};
}

static inline bool is_over(const struct actor *by, union mark access)
{
    return access.time < clocks.cluster_start || access.agent == by->thread ||
           access.time < by->clock->at[access.agent];
}

static _Noreturn void race(const struct actor *by, uint32_t address, int agent, const char *access)
{
#define RACE "race in shared memory: %s at address %u may overlap with "
    if (agent < clocks.warps)
        FAULT(RACE "a %s by thread %d: a barrier is missing", by->name, address, access,
              sm.threads[agent].number);
    if (agent < clocks.fences)
        FAULT(RACE "ldmatrix in warp %d: a barrier is missing", by->name, address,
              (agent - clocks.warps) % sm.block_warps);
    if (agent < clocks.mbarriers)
        FAULT(RACE "wgmma: a barrier is missing after wgmma_wait", by->name, address);
    FAULT(RACE "a TMA load: a wait for its mbarrier is missing", by->name, address);
#undef RACE
}

static inline void check_holds(const struct memory *memory, uint32_t address, uint32_t bytes,
                               const struct actor *by, bool store)
{
    for (uint32_t i = address / CHUNK; held_count && i <= (address + bytes - 1) / CHUNK; i++) {
        const struct hold *hold = &memory->holds[i];
        if (hold->filler)
            FAULT("%s touches shared memory that %s is still filling (address %u): %s is missing",
                  by->name, holders[hold->filler].name, address, holders[hold->filler].wait);
        if (store && hold->readers)
            FAULT("%s overwrites shared memory that %s is still reading (address %u): %s is "
                  "missing",
                  by->name, holders[hold->reader].name, address, holders[hold->reader].wait);
    }
}

static inline void check_after_write(union mark write, uint32_t address, const struct actor *by)
{
    if (write.content == MBARRIER && write.time >= clocks.cluster_start)
        FAULT("%s touches the mbarrier at address %u", by->name, address);
    if (!is_over(by, write) && !(in_atomic && write.content == ATOMIC))
        race(by, address, write.agent, "store");
}

/* wgmma and TMA see a thread's store only after that thread's next proxy fence. */
static void check_fence(union mark write, uint32_t address, const struct actor *by)
{
    if (write.agent >= clocks.warps)
        return;
    const struct thread *writer = &sm.threads[write.agent];
    const int fenced =
        writer->id == by->thread ? writer->fenced : by->clock->at[clocks.fences + writer->id];
    if (fenced <= write.time)
        FAULT("%s reads what thread %d wrote at address %u: fence_proxy_async is missing between "
              "the write and the barrier",
              by->name, writer->number, address);
}

static inline uint32_t cell_count(uint32_t address, uint32_t bytes)
{
    return (address % CELL_BYTES + bytes + CELL_BYTES - 1) / CELL_BYTES;
}

static inline void check_read(const struct memory *memory, uint32_t address, uint32_t bytes,
                              const struct actor *by, bool needs_fence)
{
    const struct cell *cells = &memory->cells[address / CELL_BYTES];
    check_holds(memory, address, bytes, by, false);
    for (uint32_t i = 0; i < cell_count(address, bytes); i++) {
        if (i > 0 && cells[i].write.bits == cells[i - 1].write.bits)
            continue;
        if (cells[i].write.time < clocks.cluster_start)
            FAULT("%s at address %u: read of shared memory that no thread has written before a "
                  "barrier",
                  by->name, address);
        check_after_write(cells[i].write, address, by);
        if (needs_fence)
            check_fence(cells[i].write, address, by);
    }
}

static inline void record_read(struct memory *memory, uint32_t address, uint32_t bytes,
                               const struct actor *by, int agent)
{
    const union mark mine = {.time = clocks.now, .agent = (int16_t)agent};
    struct cell *cells = &memory->cells[address / CELL_BYTES];
    union mark oldest = {.bits = 0};
    int slot = 0;
    for (uint32_t i = 0; i < cell_count(address, bytes); i++) {
        if (cells[i].read[0].bits != oldest.bits) {
            oldest = cells[i].read[0];
            slot = is_over(by, oldest) ? 0 : 1;
        }
        cells[i].read[slot] = mine;
    }
}

static inline bool is_like(const struct cell *a, const struct cell *b)
{
    return a->write.bits == b->write.bits && a->read[0].bits == b->read[0].bits &&
           a->read[1].bits == b->read[1].bits;
}

static inline void check_write(const struct memory *memory, uint32_t address, uint32_t bytes,
                               const struct actor *by)
{
    const struct cell *cells = &memory->cells[address / CELL_BYTES];
    check_holds(memory, address, bytes, by, true);
    for (uint32_t i = 0; i < cell_count(address, bytes); i++) {
        if (i > 0 && is_like(&cells[i], &cells[i - 1]))
            continue;
        check_after_write(cells[i].write, address, by);
        for (int slot = 0; slot < 2; slot++)
            if (!is_over(by, cells[i].read[slot]))
                race(by, address, cells[i].read[slot].agent, "load");
    }
}

static inline void record_write(struct memory *memory, uint32_t address, uint32_t bytes, int agent,
                                enum content content)
{
    const union mark mine = {.time = clocks.now, .agent = (int16_t)agent, .content = content};
    for (uint32_t i = 0; i < cell_count(address, bytes); i++)
        memory->cells[address / CELL_BYTES + i] = (struct cell){.write = mine};
}

bool shared_touch(const char *pointer, size_t bytes, bool store)
{
    uint32_t address = 0;
    if (!find_address(pointer, &address))
        return false;
    struct memory *memory = &memories[resident];
    const struct actor by = actor_of(sm.running, store ? "a store" : "a load");
    check_bounds(address, (uint32_t)bytes, by.name);
    if (store) {
        check_write(memory, address, (uint32_t)bytes, &by);
        record_write(memory, address, (uint32_t)bytes, by.thread, in_atomic ? ATOMIC : PLAIN);
    } else {
        check_read(memory, address, (uint32_t)bytes, &by, false);
        record_read(memory, address, (uint32_t)bytes, &by, by.thread);
    }
    return true;
}

void gpusim_atomic(bool atomic)
{
    in_atomic = atomic;
}

void gpusim_fence_proxy_async(void)
{
    require_target(SIM_SM90A, "fence_proxy_async");
    sm.running->fenced = clock_tick();
}

const char *shared_read_chunk(const struct block *block, uint32_t address, const struct actor *by,
                              int agent)
{
    const char *bytes = shared_bytes(block, address, CHUNK, by->name);
    check_read(&memories[block->rank], address, CHUNK, by, false);
    record_read(&memories[block->rank], address, CHUNK, by, agent);
    return bytes;
}

char *shared_write_chunk(const struct block *block, uint32_t address, const struct actor *by)
{
    char *bytes = shared_bytes(block, address, CHUNK, by->name);
    check_write(&memories[block->rank], address, CHUNK, by);
    record_write(&memories[block->rank], address, CHUNK, by->thread, PLAIN);
    return bytes;
}

char *shared_start_fill(const struct block *block, uint32_t address, const struct actor *by,
                        enum holder holder)
{
    char *bytes = shared_bytes(block, address, CHUNK, by->name);
    check_write(&memories[block->rank], address, CHUNK, by);
    memories[block->rank].holds[address / CHUNK].filler = holder;
    held_count++;
    return bytes;
}

void shared_end_fill(const struct block *block, uint32_t address, int agent)
{
    record_write(&memories[block->rank], address, CHUNK, agent, PLAIN);
    memories[block->rank].holds[address / CHUNK].filler = BY_NOBODY;
    held_count--;
}

const char *shared_start_read(const struct block *block, uint32_t address, uint32_t bytes,
                              const struct actor *by, enum holder holder)
{
    struct memory *memory = &memories[block->rank];
    const char *chunk = shared_bytes(block, address, CHUNK, by->name);
    check_read(memory, address, bytes, by, true);
    memory->holds[address / CHUNK].readers++;
    memory->holds[address / CHUNK].reader = holder;
    held_count++;
    return chunk;
}

void shared_end_read(const struct block *block, uint32_t address, const struct actor *by, int agent)
{
    struct memory *memory = &memories[block->rank];
    record_read(memory, address, CHUNK, by, agent);
    memory->holds[address / CHUNK].readers--;
    held_count--;
}

void shared_place_mbarrier(uint32_t address)
{
    const struct actor by = actor_of(sm.running, "mbarrier_init");
    shared_bytes(sm.running->warp->block, address, MBARRIER_BYTES, by.name);
    check_write(&memories[resident], address, MBARRIER_BYTES, &by);
    record_write(&memories[resident], address, MBARRIER_BYTES, by.thread, MBARRIER);
}
