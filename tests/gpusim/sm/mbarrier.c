/* mbarriers. A phase ends when all its arrivals have come and all announced bytes have landed. */
#include <stdio.h>
#include <string.h>

#include "instructions.h"
#include "sm.h"

enum { COUNT_MAX = (1 << 20) - 1 }; /* of arrivals and of bytes */

struct mbarrier {
    const struct block *block;
    uint32_t address;
    int maker, made; /* the thread and the time of mbarrier_init */
    int expected, missing_arrivals, missing_bytes, phase;
    uint32_t waiting[WARPS_MAX]; /* lanes */
    uint64_t informed;           /* warps whose clocks have `ended` */
    struct clock arrived, ended; /* what arrivals knew: up to now, and when the last phase ended */
};

static struct mbarrier mbarriers[MBARRIERS_MAX];
static int mbarrier_count;

/* When each thread last arrived at an mbarrier in each other block. */
static int visited[SIM_CLUSTER_MAX][THREADS_MAX];

void mbarriers_start_cluster(void)
{
    if (mbarrier_count)
        memset(visited, 0, sizeof visited);
    mbarrier_count = 0;
}

const struct block *cluster_block(int rank, const char *user)
{
    if (rank < 0 || rank >= sm.block_count)
        FAULT("%s names block %d of a cluster of %d", user, rank, sm.block_count);
    if (!sm.blocks[rank].living_warps)
        FAULT("%s addresses block %d of the cluster, which has exited: a cluster_sync is missing",
              user, rank);
    return &sm.blocks[rank];
}

/* Another block's arrival could come after the exit, unless some warp knows that it has come. */
void mbarriers_end_block(const struct block *block)
{
    for (int thread = 0; mbarrier_count && thread < sm.warp_count * WARP; thread++) {
        bool known = !visited[block->rank][thread];
        for (int w = 0; w < sm.block_warps && !known; w++)
            known = visited[block->rank][thread] < clocks.of_warp[block->warps[w].id].at[thread];
        if (!known)
            FAULT("the block exits while its cluster may still address it: a cluster_sync is "
                  "missing");
    }
}

void gpusim_mbarrier_init(uint32_t address, int arrivals)
{
    require_target(SIM_SM90A, "mbarrier_init");
    if (arrivals < 1 || arrivals > COUNT_MAX)
        FAULT("an mbarrier cannot count %d arrivals", arrivals);
    if (mbarrier_count == MBARRIERS_MAX)
        FAULT("only %d mbarriers in a cluster are simulated", MBARRIERS_MAX);
    shared_place_mbarrier(address);
    struct mbarrier *barrier = &mbarriers[mbarrier_count++];
    barrier->block = sm.running->warp->block;
    barrier->address = address;
    barrier->maker = sm.running->id;
    barrier->made = clocks.now;
    barrier->expected = barrier->missing_arrivals = arrivals;
    barrier->missing_bytes = barrier->phase = 0;
    barrier->informed = 0;
    memset(barrier->waiting, 0, sizeof barrier->waiting);
    clock_clear(&barrier->arrived);
    clock_clear(&barrier->ended);
}

struct mbarrier *mbarrier_use(const struct block *block, uint32_t address, const char *user)
{
    const struct clock *clock = &clocks.of_warp[sm.running->warp->id];
    for (struct mbarrier *barrier = mbarriers; barrier < mbarriers + mbarrier_count; barrier++)
        if (barrier->block == block && barrier->address == address &&
            (barrier->maker == sm.running->id || barrier->made < clock->at[barrier->maker]))
            return barrier;
    FAULT("%s uses address %u of block %d as an mbarrier: mbarrier_init, or the barrier after it, "
          "is missing",
          user, address, block->rank);
}

int mbarrier_agent(const struct mbarrier *barrier)
{
    return clocks.mbarriers + (int)(barrier - mbarriers);
}

bool mbarrier_has_waiters(const struct mbarrier *barrier)
{
    for (int w = 0; w < sm.warp_count; w++)
        if (barrier->waiting[w])
            return true;
    return false;
}

void mbarrier_describe(const struct mbarrier *barrier, char *out, size_t size)
{
    snprintf(out, size,
             "the mbarrier at address %u, whose phase %d lacks %d of %d arrivals and %d bytes",
             barrier->address, barrier->phase, barrier->missing_arrivals, barrier->expected,
             barrier->missing_bytes);
}

static void end_phase_if_complete(struct mbarrier *barrier)
{
    if (barrier->missing_arrivals || barrier->missing_bytes)
        return;
    barrier->phase++;
    barrier->missing_arrivals = barrier->expected;
    barrier->informed = 0;
    clock_join(&barrier->ended, &barrier->arrived);
    for (int w = 0; w < sm.warp_count; w++) {
        sm.warps[w].runnable |= barrier->waiting[w];
        barrier->waiting[w] = 0;
    }
}

void mbarrier_landed(struct mbarrier *barrier, int bytes)
{
    barrier->arrived.at[mbarrier_agent(barrier)] = clock_tick();
    barrier->missing_bytes -= bytes;
    end_phase_if_complete(barrier);
}

static void arrive(struct mbarrier *barrier)
{
    if (!barrier->missing_arrivals)
        FAULT("the mbarrier at address %u gets more than its %d arrivals in phase %d",
              barrier->address, barrier->expected, barrier->phase);
    clock_publish(&barrier->arrived, sm.running);
    barrier->missing_arrivals--;
    end_phase_if_complete(barrier);
}

void gpusim_mbarrier_expect(uint32_t address, int bytes)
{
    struct mbarrier *barrier =
        mbarrier_use(sm.running->warp->block, address, "mbarrier_arrive_expect_tx");
    if (bytes < 0 || bytes > COUNT_MAX - barrier->missing_bytes)
        FAULT("an mbarrier cannot count %d more bytes", bytes);
    barrier->missing_bytes += bytes;
    arrive(barrier);
}

void gpusim_mbarrier_arrive_in(uint32_t address, int block)
{
    const char *user = "mbarrier_arrive_in";
    struct mbarrier *barrier = mbarrier_use(cluster_block(block, user), address, user);
    if (barrier->block != sm.running->warp->block)
        visited[block][sm.running->id] = clocks.now;
    arrive(barrier);
}

void gpusim_mbarrier_wait(uint32_t address, int parity)
{
    const struct warp *warp = sm.running->warp;
    struct mbarrier *barrier = mbarrier_use(warp->block, address, "mbarrier_wait");
    if (parity != 0 && parity != 1)
        FAULT("the parity of mbarrier_wait is 0 or 1, not %d", parity);
    while (barrier->phase % 2 == parity) {
        barrier->waiting[warp->id] |= 1U << sm.running->id % WARP;
        sm.running->operands = barrier;
        park();
    }
    if (!(barrier->informed >> warp->id & 1))
        clock_join(&clocks.of_warp[warp->id], &barrier->ended);
    barrier->informed |= UINT64_C(1) << warp->id;
}
