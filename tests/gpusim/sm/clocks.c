/* Vector clocks, which sm.h explains. Time never goes back, so what an earlier cluster left in a
 * clock says nothing about this one and need not be cleared. */
#include <limits.h>
#include <string.h>

#include "sm.h"

struct clocks clocks;

void clocks_start_cluster(void)
{
    clocks.cluster_start = clock_tick();
    clocks.warps = sm.warp_count * WARP;
    clocks.fences = clocks.warps + sm.warp_count;
    clocks.warpgroups = clocks.fences + sm.warp_count * WARP;
    clocks.mbarriers = clocks.warpgroups + WARPGROUPS_MAX;
    clocks.count =
        sm.kernel->target == SIM_SM90A ? clocks.mbarriers + MBARRIERS_MAX : clocks.fences;
}

void clocks_rewind(void)
{
    memset(&clocks, 0, sizeof clocks);
    for (int i = 0; i < THREADS_MAX; i++)
        sm.threads[i].fenced = 0;
}

int clock_tick(void)
{
    if (clocks.now == INT_MAX)
        FAULT("the block has passed more barriers than the simulator can count");
    return ++clocks.now;
}

void clock_clear(struct clock *clock)
{
    memset(clock->at, 0, (size_t)clocks.count * sizeof *clock->at);
}

void clock_join(struct clock *into, const struct clock *from)
{
    for (int i = 0, count = clocks.count; i < count; i++)
        into->at[i] = from->at[i] > into->at[i] ? from->at[i] : into->at[i];
}

static void add_own_work(struct clock *into, const struct thread *thread, int time)
{
    into->at[thread->id] = time;
    into->at[clocks.fences + thread->id] = thread->fenced;
}

void clock_publish(struct clock *into, const struct thread *thread)
{
    clock_join(into, &clocks.of_warp[thread->warp->id]);
    add_own_work(into, thread, clock_tick());
}

void clocks_synchronize(uint64_t warps)
{
    const int time = clock_tick();
    const uint64_t others = warps & (warps - 1);
    struct clock *first = &clocks.of_warp[__builtin_ctzll(warps)];
    for (uint64_t rest = others; rest; rest &= rest - 1)
        clock_join(first, &clocks.of_warp[__builtin_ctzll(rest)]);
    for (uint64_t rest = warps; rest; rest &= rest - 1)
        for (int lane = 0; lane < WARP; lane++)
            add_own_work(first, &sm.warps[__builtin_ctzll(rest)].lanes[lane], time);
    for (uint64_t rest = others; rest; rest &= rest - 1)
        memcpy(clocks.of_warp[__builtin_ctzll(rest)].at, first->at,
               (size_t)clocks.count * sizeof *first->at);
}

void clock_of_warpgroup(struct clock *out, const struct warp *first)
{
    memcpy(out->at, clocks.of_warp[first->id].at, (size_t)clocks.count * sizeof *out->at);
    for (int w = 1; w < WARPGROUP_WARPS; w++) {
        const struct clock *other = &clocks.of_warp[first->id + w];
        for (int i = 0, count = clocks.count; i < count; i++)
            out->at[i] = other->at[i] < out->at[i] ? other->at[i] : out->at[i];
    }
}
