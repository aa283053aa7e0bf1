/* TMA copies of a matrix's boxes. A load counts as landed only when a thread waits for it and
 * nothing else can run, and a store holds shared memory until its wait. The bytes move at once,
 * which no kernel can tell: touching them too early is a fault. */
#include "instructions.h"
#include "layouts.h"
#include "sm.h"
#include "tensor_map.h"

enum { LOADS_MAX = 1024, BOX_ALIGNMENT = 128 };

/* A box of a tensor, and where it starts in shared memory. */
struct box {
    struct tensor_map map;
    const struct allocation *allocation;
    int column, row;
    uint32_t start, row_bytes;
};

static struct load {
    const struct block *block;
    struct mbarrier *barrier;
    uint32_t start, bytes, span;
} loads[LOADS_MAX];
static int load_count;

static struct queue stores[THREADS_MAX];

void tma_start_cluster(void)
{
    load_count = 0;
    for (int i = 0; sm.kernel->target == SIM_SM90A && i < sm.warp_count * WARP; i++)
        queue_clear(&stores[i]);
}

static struct box find_box(const void *map, int column, int row, uint32_t start, const char *user)
{
    struct box box = {.column = column, .row = row, .start = start};
    require_target(SIM_SM90A, user);
    memcpy(&box.map, map, sizeof box.map);
    if (box.map.magic != TENSOR_MAP_MAGIC)
        FAULT("%s has a map that cuTensorMapEncodeTiled did not make", user);
    box.row_bytes = box.map.box_columns * box.map.element_bytes;
    box.allocation = memory_find(box.map.address);
    if (!box.allocation || box.allocation->device != sm.device)
        fault_with(cudaErrorIllegalAddress, "%s has a map of memory that is not this GPU's", user);
    if (start % BOX_ALIGNMENT)
        fault_with(cudaErrorMisalignedAddress,
                   "misaligned access: %s needs a multiple of 128 bytes in shared memory", user);
    if ((int64_t)column * box.map.element_bytes % CHUNK)
        fault_with(cudaErrorMisalignedAddress,
                   "misaligned access: %s needs a column at a multiple of 16 bytes", user);
    return box;
}

/* How many bytes of this chunk of the box are in the tensor, and where they are. */
static uint32_t in_tensor(const struct box *box, uint32_t box_row, uint32_t box_byte, char **at)
{
    const struct tensor_map *map = &box->map;
    const int64_t row = (int64_t)box->row + box_row;
    const int64_t byte = (int64_t)box->column * map->element_bytes + box_byte;
    const int64_t left = (int64_t)(map->columns * map->element_bytes) - byte;
    if (row < 0 || row >= (int64_t)map->rows || byte < 0 || left <= 0)
        return 0;
    *at = box->allocation->backing + (map->address - box->allocation->address) +
          (uint64_t)row * map->stride_bytes + byte;
    return left < CHUNK ? (uint32_t)left : CHUNK;
}

static void load_box(const struct box *box, uint32_t barrier, unsigned ranks, const char *user)
{
    const struct actor by = actor_of(sm.running, user);
    const int first = load_count;
    if (!ranks)
        FAULT("%s names no block", user);
    for (; ranks; ranks &= ranks - 1) {
        const struct block *block = cluster_block(__builtin_ctz(ranks), user);
        if (load_count == LOADS_MAX)
            FAULT("only %d TMA loads in flight are simulated", LOADS_MAX);
        loads[load_count++] = (struct load){.block = block,
                                            .barrier = mbarrier_use(block, barrier, user),
                                            .start = box->start,
                                            .bytes = box->map.box_rows * box->row_bytes,
                                            .span = box->map.span};
    }
    for (uint32_t row = 0; row < box->map.box_rows; row++) {
        for (uint32_t byte = 0; byte < box->row_bytes; byte += CHUNK) {
            char chunk[CHUNK] = {0}, *from = NULL;
            const uint32_t bytes = in_tensor(box, row, byte, &from);
            const uint32_t to = box_address(box->start, box->row_bytes, box->map.span, row, byte);
            if (bytes) {
                global_touch_in(box->allocation, from, bytes, false);
                memcpy(chunk, from, bytes);
            }
            for (int i = first; i < load_count; i++)
                memcpy(shared_start_fill(loads[i].block, to, &by, BY_TMA_LOAD), chunk, CHUNK);
        }
    }
}

void gpusim_tma_load(uint32_t to, const void *map, int column, int row, uint32_t barrier)
{
    const struct box box = find_box(map, column, row, to, "tma_load");
    load_box(&box, barrier, 1U << sm.running->warp->block->rank, "tma_load");
}

void gpusim_tma_multicast(uint32_t to, const void *map, int column, int row, uint32_t barrier,
                          unsigned blocks)
{
    const struct box box = find_box(map, column, row, to, "tma_load_multicast");
    load_box(&box, barrier, blocks, "tma_load_multicast");
}

bool tma_land_one(void)
{
    for (int i = 0; i < load_count; i++) {
        const struct load load = loads[i];
        if (!mbarrier_has_waiters(load.barrier))
            continue;
        memmove(&loads[i], &loads[i + 1], (size_t)(--load_count - i) * sizeof load);
        for (uint32_t byte = 0; byte < load.bytes; byte += CHUNK)
            shared_end_fill(load.block, swizzle(load.start + byte, load.span),
                            mbarrier_agent(load.barrier));
        mbarrier_landed(load.barrier, (int)load.bytes);
        return true;
    }
    return false;
}

void gpusim_tma_store(const void *map, int column, int row, uint32_t from)
{
    const struct actor by = actor_of(sm.running, "tma_store");
    const struct box box = find_box(map, column, row, from, by.name);
    if (column < 0 || row < 0)
        fault_with(cudaErrorIllegalInstruction, "tma_store cannot start before the tensor");
    for (uint32_t box_row = 0; box_row < box.map.box_rows; box_row++) {
        for (uint32_t byte = 0; byte < box.row_bytes; byte += CHUNK) {
            char *to = NULL;
            const uint32_t bytes = in_tensor(&box, box_row, byte, &to);
            const uint32_t address = box_address(from, box.row_bytes, box.map.span, box_row, byte);
            if (!bytes)
                continue;
            global_touch_in(box.allocation, to, bytes, true);
            memcpy(to,
                   shared_start_read(sm.running->warp->block, address, bytes, &by, BY_TMA_STORE),
                   bytes);
            queue_add(&stores[sm.running->id], address);
        }
    }
}

void gpusim_tma_store_commit(void)
{
    stores[sm.running->id].committed++;
}

void gpusim_tma_store_wait(int pending)
{
    const struct actor by = actor_of(sm.running, "tma_store_wait_read");
    struct queue *queue = &stores[sm.running->id];
    require_target(SIM_SM90A, by.name);
    const int due = queue_due(queue, pending);
    for (int i = 0; i < due; i++)
        shared_end_read(sm.running->warp->block, queue->held[i].address, &by, by.thread);
    queue_drop(queue, due);
}

/* The next block gets this one's shared memory, whatever is still in flight. */
void tma_end_block(const struct block *block)
{
    for (int i = 0; i < load_count; i++)
        if (loads[i].block == block)
            FAULT("the block exits while a TMA load is filling its shared memory: a wait for its "
                  "mbarrier is missing");
    for (int t = 0; t < sm.block_threads; t++)
        if (stores[block->warps->lanes[t].id].count)
            FAULT("the block exits while a TMA store of thread %d is reading its shared memory: "
                  "tma_store_wait_read is missing",
                  t);
}
