/* Barriers and shuffles. Threads that have returned count as arrived, as on a GPU, except at a
 * barrier that states its number of threads. */
#include "instructions.h"
#include "sm.h"

enum { NAMED_BARRIERS = 16 };

struct named_barrier {
    int number, threads;
};

struct shuffle {
    uint64_t offered, taken;
    int lane;
};

static void *operands_of(const struct warp *warp)
{
    return warp->lanes[__builtin_ctz(warp->gathered)].operands;
}

static void pass(uint64_t warps)
{
    clocks_synchronize(warps);
    for (; warps; warps &= warps - 1)
        warp_release(&sm.warps[__builtin_ctzll(warps)]);
}

static void pass_if_all_at(const struct instruction *barrier, const struct warp *warps, int count)
{
    uint64_t arrived = 0;
    for (int i = 0; i < count; i++) {
        if (warps[i].living && !warp_is_at(&warps[i], barrier))
            return;
        arrived |= UINT64_C(1) << warps[i].id;
    }
    pass(arrived);
}

static void attempt_warp_barrier(struct warp *warp)
{
    pass(UINT64_C(1) << warp->id);
}

static void attempt_block_barrier(struct warp *warp)
{
    pass_if_all_at(warp->instruction, warp->block->warps, sm.block_warps);
}

static void attempt_cluster_barrier(struct warp *warp)
{
    pass_if_all_at(warp->instruction, sm.warps, sm.warp_count);
}

static void attempt_named_barrier(struct warp *warp)
{
    const struct named_barrier *mine = operands_of(warp);
    uint64_t arrived = 0;
    for (int i = 0; i < sm.block_warps; i++) {
        const struct warp *other = &warp->block->warps[i];
        if (!warp_is_at(other, warp->instruction))
            continue;
        const struct named_barrier *theirs = operands_of(other);
        if (theirs->number != mine->number)
            continue;
        if (theirs->threads != mine->threads)
            FAULT("bar_sync %d is for %d threads here and for %d in warp %d", mine->number,
                  mine->threads, theirs->threads, i);
        arrived |= UINT64_C(1) << other->id;
    }
    if (__builtin_popcountll(arrived) * WARP >= mine->threads)
        pass(arrived);
}

static void attempt_shuffle(struct warp *warp)
{
    for (uint32_t rest = warp->living; rest; rest &= rest - 1) {
        sm.running = &warp->lanes[__builtin_ctz(rest)];
        struct shuffle *mine = sm.running->operands;
        if (!(warp->living >> mine->lane & 1))
            FAULT("a lane that the shuffle names did not take part");
        mine->taken = ((const struct shuffle *)warp->lanes[mine->lane].operands)->offered;
    }
    warp_release(warp);
}

void gpusim_warp_barrier(unsigned mask)
{
    static const struct instruction barrier = {"__syncwarp", SIM_ANY_GPU, attempt_warp_barrier};
    if (mask != ALL_LANES)
        FAULT("only __syncwarp of a whole warp is simulated");
    gather(&barrier, NULL);
}

void gpusim_barrier(void)
{
    static const struct instruction barrier = {"__syncthreads", SIM_ANY_GPU, attempt_block_barrier};
    gather(&barrier, NULL);
}

void gpusim_cluster_barrier(void)
{
    static const struct instruction barrier = {"cluster_sync", SIM_SM90A, attempt_cluster_barrier};
    gather(&barrier, NULL);
}

void gpusim_named_barrier(int number, int threads)
{
    static const struct instruction barrier = {"bar_sync", SIM_ANY_GPU, attempt_named_barrier};
    if (number < 0 || number >= NAMED_BARRIERS || threads <= 0 || threads % WARP)
        FAULT("bar_sync takes a number below 16 and whole warps, not %d and %d threads", number,
              threads);
    if (number == 0 && threads == sm.block_threads)
        gpusim_barrier();
    else
        gather(&barrier, &(struct named_barrier){number, threads});
}

uint64_t gpusim_shuffle(unsigned mask, uint64_t bits, int lane, bool butterfly)
{
    static const struct instruction shuffle = {"a shuffle", SIM_ANY_GPU, attempt_shuffle};
    if (mask != ALL_LANES || (butterfly && lane >= WARP))
        FAULT("only shuffles of a whole warp are simulated");
    struct shuffle mine = {.offered = bits,
                           .lane = (butterfly ? sm.running->id ^ lane : lane) & (WARP - 1)};
    gather(&shuffle, &mine);
    return mine.taken;
}
