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

/* Of the reads that no later one is known to follow, it keeps the oldest and the newest. */
struct cell {
    int written, read[2];
    int16_t writer, reader[2], content;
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

static inline bool is_over(const struct actor *by, int agent, int time)
{
    return time < clocks.cluster_start || agent == by->thread || time < by->clock->at[agent];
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

static inline void check_last_write(const struct cell *cell, uint32_t address,
                                    const struct actor *by)
{
    if (cell->content == MBARRIER && cell->written >= clocks.cluster_start)
        FAULT("%s touches the mbarrier at address %u", by->name, address);
    if (!is_over(by, cell->writer, cell->written) && !(in_atomic && cell->content == ATOMIC))
        race(by, address, cell->writer, "store");
}

static inline void check_read(const struct cell *cell, uint32_t address, const struct actor *by)
{
    if (cell->written < clocks.cluster_start)
        FAULT("%s at address %u: read of shared memory that no thread has written before a barrier",
              by->name, address);
    check_last_write(cell, address, by);
}

/* wgmma and TMA see a thread's store only after that thread's next proxy fence. */
static void check_fence(const struct cell *cell, uint32_t address, const struct actor *by)
{
    if (cell->writer >= clocks.warps)
        return;
    const struct thread *writer = &sm.threads[cell->writer];
    const int fenced =
        cell->writer == by->thread ? writer->fenced : by->clock->at[clocks.fences + writer->id];
    if (fenced <= cell->written)
        FAULT("%s reads what thread %d wrote at address %u: fence_proxy_async is missing between "
              "the write and the barrier",
              by->name, writer->number, address);
}

static inline void record_read(struct cell *cell, const struct actor *by, int agent)
{
    const int slot = is_over(by, cell->reader[0], cell->read[0]) ? 0 : 1;
    cell->reader[slot] = (int16_t)agent;
    cell->read[slot] = clocks.now;
}

/* Most accesses cover cells with one history, which need only one check. */
static inline bool is_like(const struct cell *a, const struct cell *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static inline struct cell *run_end(struct cell *cell, const struct cell *last)
{
    struct cell *end = cell + 1;
    while (end <= last && is_like(end, cell))
        end++;
    return end;
}

static inline void read_cells(struct memory *memory, uint32_t address, uint32_t bytes,
                              const struct actor *by, int agent)
{
    const struct cell *last = &memory->cells[(address + bytes - 1) / CELL_BYTES];
    for (struct cell *cell = &memory->cells[address / CELL_BYTES]; cell <= last;) {
        const struct cell *end = run_end(cell, last);
        check_read(cell, address, by);
        const int slot = is_over(by, cell->reader[0], cell->read[0]) ? 0 : 1;
        for (; cell < end; cell++) {
            cell->reader[slot] = (int16_t)agent;
            cell->read[slot] = clocks.now;
        }
    }
}

static inline void record_write(struct memory *memory, uint32_t address, uint32_t bytes, int agent,
                                enum content content)
{
    for (uint32_t i = address / CELL_BYTES; i <= (address + bytes - 1) / CELL_BYTES; i++)
        memory->cells[i] =
            (struct cell){.written = clocks.now, .writer = (int16_t)agent, .content = content};
}

static inline void check_write(struct memory *memory, uint32_t address, uint32_t bytes,
                               const struct actor *by)
{
    const struct cell *last = &memory->cells[(address + bytes - 1) / CELL_BYTES];
    check_holds(memory, address, bytes, by, true);
    for (struct cell *cell = &memory->cells[address / CELL_BYTES]; cell <= last;
         cell = run_end(cell, last)) {
        check_last_write(cell, address, by);
        for (int slot = 0; slot < 2; slot++)
            if (!is_over(by, cell->reader[slot], cell->read[slot]))
                race(by, address, cell->reader[slot], "load");
    }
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
        check_holds(memory, address, (uint32_t)bytes, &by, false);
        read_cells(memory, address, (uint32_t)bytes, &by, by.thread);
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
    check_holds(&memories[block->rank], address, CHUNK, by, false);
    read_cells(&memories[block->rank], address, CHUNK, by, agent);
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
    const struct cell *last = &memory->cells[(address + bytes - 1) / CELL_BYTES];
    check_holds(memory, address, CHUNK, by, false);
    for (struct cell *cell = &memory->cells[address / CELL_BYTES]; cell <= last;
         cell = run_end(cell, last)) {
        check_read(cell, address, by);
        check_fence(cell, address, by);
    }
    memory->holds[address / CHUNK].readers++;
    memory->holds[address / CHUNK].reader = holder;
    held_count++;
    return chunk;
}

void shared_end_read(const struct block *block, uint32_t address, const struct actor *by, int agent)
{
    struct memory *memory = &memories[block->rank];
    for (int i = 0; i < CHUNK / CELL_BYTES; i++)
        record_read(&memory->cells[address / CELL_BYTES + i], by, agent);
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
