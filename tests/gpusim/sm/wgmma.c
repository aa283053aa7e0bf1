/* A warpgroup's instructions: wgmma and setmaxnreg. A product is worked out when it is issued, but
 * it holds its operands in shared memory, and keeps its sums back, until the wait that covers it.
 */
#include <math.h>

#include "instructions.h"
#include "layouts.h"
#include "sm.h"

enum { ROWS = WARPGROUP_WARPS * MMA_M, COLUMNS_MAX = 256, CHUNK_ELEMENTS = CHUNK / 2 };
enum { ACCUMULATORS_MAX = 16 }; /* 256 registers, 16 for each */
enum { SM_REGISTERS = 64 << 10, THREAD_REGISTERS_MAX = 256, REGISTER_STEP = 8 };

/* Sums that are in flight. */
struct accumulator {
    int columns; /* 0 if it is not in use */
    int group;   /* of the last wgmma on them */
    float *registers[WARPGROUP];
    float sums[ROWS][COLUMNS_MAX];
};

static struct warpgroup {
    bool fenced;
    int registers;
    struct queue reads;
    int accumulator_count; /* none from here on is in use */
    struct accumulator accumulators[ACCUMULATORS_MAX];
} warpgroups[WARPGROUPS_MAX];

static int spare_registers[SIM_CLUSTER_MAX]; /* for one thread of each warpgroup */
static struct clock known;                   /* to the warpgroup that is being served */

static struct warpgroup *warpgroup_of(const struct warp *warp)
{
    return &warpgroups[warp->block->rank * (WARPGROUPS_MAX / SIM_CLUSTER_MAX) +
                       (warp - warp->block->warps) / WARPGROUP_WARPS];
}

/* How many registers ptxas gave the kernel is not known here, so it gets the most that fit. */
void wgmma_start_cluster(void)
{
    const int fit = SM_REGISTERS / (sm.block_warps * WARP) / REGISTER_STEP * REGISTER_STEP;
    for (struct warpgroup *group = warpgroups; group < warpgroups + WARPGROUPS_MAX; group++) {
        group->fenced = false;
        group->registers = fit < THREAD_REGISTERS_MAX ? fit : THREAD_REGISTERS_MAX;
        group->accumulator_count = 0;
        queue_clear(&group->reads);
    }
    memset(spare_registers, 0, sizeof spare_registers);
}

static bool overlaps(const struct accumulator *accumulator, int thread, const char *pointer,
                     size_t bytes)
{
    const float *sums = accumulator->registers[thread];
    return accumulator->columns && pointer + bytes > (const char *)sums &&
           pointer < (const char *)(sums + accumulator->columns / 2);
}

void wgmma_check_registers(const char *pointer, size_t bytes)
{
    const struct warpgroup *group = warpgroup_of(sm.running->warp);
    for (int i = 0; i < group->accumulator_count; i++)
        if (overlaps(&group->accumulators[i], sm.running->number % WARPGROUP, pointer, bytes))
            FAULT("it touches the sums of a wgmma in flight: a wgmma_wait is missing");
}

static const struct sim_wgmma *operands_of(const struct warp *first, int thread)
{
    return first->lanes[thread].operands;
}

static void check_uniform(const struct warp *first)
{
    const struct sim_wgmma *x = operands_of(first, 0);
    for (int t = 1; t < WARPGROUP; t++) {
        const struct sim_wgmma *y = operands_of(first, t);
        if (x->columns != y->columns || x->a != y->a || x->b != y->b ||
            x->b_along_n != y->b_along_n || x->add != y->add)
            FAULT("threads 0 and %d of the warpgroup give wgmma different operands", t);
    }
}

/* Finds the sums among those in flight, or takes them from the threads. */
static struct accumulator *take_sums(struct warpgroup *group, const struct warp *first)
{
    const struct sim_wgmma *w = operands_of(first, 0);
    struct accumulator *unused = NULL;
    for (int i = 0; i < group->accumulator_count; i++) {
        struct accumulator *other = &group->accumulators[i];
        if (other->columns == w->columns && other->registers[0] == w->sums)
            return other;
        if (overlaps(other, 0, (const char *)w->sums, (size_t)w->columns / 2 * sizeof *w->sums))
            FAULT("two wgmmas of different shapes are in flight on the same sums");
        if (!other->columns)
            unused = other;
    }
    if (!unused && group->accumulator_count == ACCUMULATORS_MAX)
        FAULT("more sums are in flight than a thread has registers");
    if (!unused)
        unused = &group->accumulators[group->accumulator_count++];
    unused->columns = w->columns;
    for (int t = 0; t < WARPGROUP; t++) {
        float *registers = unused->registers[t] = operands_of(first, t)->sums;
        for (int i = 0; i < w->columns / 2; i++) {
            const struct position p = sum_position(t % WARP, i);
            unused->sums[t / WARP * MMA_M + p.row][p.column] = registers[i];
            registers[i] = NAN; /* for a read that has no instrumentation, such as memcpy */
        }
    }
    return unused;
}

static void deliver_sums(struct accumulator *accumulator)
{
    for (int t = 0; t < WARPGROUP; t++) {
        for (int i = 0; i < accumulator->columns / 2; i++) {
            const struct position p = sum_position(t % WARP, i);
            accumulator->registers[t][i] = accumulator->sums[t / WARP * MMA_M + p.row][p.column];
        }
    }
    accumulator->columns = 0;
}

static const char *hold_chunk(const struct warp *first, uint32_t address)
{
    const struct actor by = {"wgmma", NO_THREAD, &known};
    queue_add(&warpgroup_of(first)->reads, address);
    return shared_start_read(first->block, address, CHUNK, &by, BY_WGMMA);
}

/* out (16, count) = the operand that the descriptor describes. */
static void read_operand(float out[MMA_K][COLUMNS_MAX], const struct warp *first, uint64_t bits,
                         uint32_t count, bool along_n)
{
    const struct descriptor d = descriptor_decode(bits);
    if (bits & ~DESCRIPTOR_FIELDS)
        FAULT("the descriptor %#018llx has a base offset, which is not simulated, or a stray bit",
              (unsigned long long)bits);
    for (uint32_t i = 0; i < count; i += along_n ? CHUNK_ELEMENTS : 1) {
        for (uint32_t k = 0; k < MMA_K; k += along_n ? 1 : CHUNK_ELEMENTS) {
            const char *chunk =
                hold_chunk(first, along_n ? address_along_n(d, i, k) : address_along_k(d, i, k));
            for (int e = 0; e < CHUNK_ELEMENTS; e++)
                *(along_n ? &out[k][i + e] : &out[k + e][i]) = bf16_at(chunk, e);
        }
    }
}

static void read_registers(float out[MMA_K][COLUMNS_MAX], const struct warp *first)
{
    for (int t = 0; t < WARPGROUP; t++) {
        for (int i = 0; i < ROWS * MMA_K / WARPGROUP; i++) {
            const struct position p = a_position(t % WARP, i);
            out[p.column][t / WARP * MMA_M + p.row] =
                bf16_at(operands_of(first, t)->a_registers, i);
        }
    }
}

static void attempt_wgmma(struct warp *warp)
{
    static float a[MMA_K][COLUMNS_MAX], b[MMA_K][COLUMNS_MAX];
    struct warp *first = warpgroup_gathered(warp);
    if (!first)
        return;
    struct warpgroup *group = warpgroup_of(first);
    const struct sim_wgmma w = *operands_of(first, 0);
    sm.running = first->lanes;
    if (!group->fenced)
        FAULT("wgmma_fence is missing before the first wgmma");
    check_uniform(first);
    clock_of_warpgroup(&known, first);
    if (w.a_registers)
        read_registers(a, first);
    else
        read_operand(a, first, w.a, ROWS, false);
    read_operand(b, first, w.b, (uint32_t)w.columns, w.b_along_n);

    struct accumulator *accumulator = take_sums(group, first);
    accumulator->group = group->reads.committed;
    for (int row = 0; row < ROWS; row++) {
        float *sums = accumulator->sums[row];
        for (int column = 0; column < w.columns; column++) {
            float product = 0;
            for (int k = 0; k < MMA_K; k++)
                product += a[k][row] * b[k][column];
            sums[column] = (w.add ? sums[column] : 0) + product;
        }
    }
    for (int i = 0; i < WARPGROUP_WARPS; i++)
        first[i].sums_in_flight = true;
    warpgroup_release(first);
}

static void attempt_fence(struct warp *warp)
{
    struct warp *first = warpgroup_gathered(warp);
    if (!first)
        return;
    warpgroup_of(first)->fenced = true;
    warpgroup_release(first);
}

static void attempt_commit(struct warp *warp)
{
    struct warp *first = warpgroup_gathered(warp);
    if (!first)
        return;
    warpgroup_of(first)->reads.committed++;
    warpgroup_release(first);
}

static void attempt_wait(struct warp *warp)
{
    struct warp *first = warpgroup_gathered(warp);
    if (!first)
        return;
    struct warpgroup *group = warpgroup_of(first);
    const int pending = *(const int *)first->lanes->operands;
    const int agent = clocks.warpgroups + (int)(group - warpgroups);
    const int due = queue_due(&group->reads, pending);
    const struct actor by = {"wgmma", NO_THREAD, &known};
    clock_of_warpgroup(&known, first);
    for (int i = 0; i < due; i++)
        shared_end_read(first->block, group->reads.held[i].address, &by, agent);
    queue_drop(&group->reads, due);
    for (int i = 0; i < group->accumulator_count; i++) {
        struct accumulator *accumulator = &group->accumulators[i];
        if (accumulator->columns && accumulator->group < group->reads.committed - pending)
            deliver_sums(accumulator);
    }
    const int time = clock_tick();
    for (int i = 0; i < WARPGROUP_WARPS; i++) {
        clocks.of_warp[first[i].id].at[agent] = time;
        first[i].sums_in_flight = group->reads.count > 0;
    }
    warpgroup_release(first);
}

/* A warpgroup that asks for more than the others have given back waits, as on a GPU. */
static void attempt_setmaxnreg(struct warp *warp)
{
    struct warp *first = warpgroup_gathered(warp);
    if (!first)
        return;
    struct warpgroup *group = warpgroup_of(first);
    const int more = *(const int *)first->lanes->operands - group->registers;
    if (more > spare_registers[first->block->rank])
        return;
    spare_registers[first->block->rank] -= more;
    group->registers += more;
    warpgroup_release(first);
}

void gpusim_wgmma(const struct sim_wgmma *operands)
{
    static const struct instruction wgmma = {"wgmma", SIM_SM90A, attempt_wgmma};
    gather(&wgmma, (void *)operands);
}

void gpusim_wgmma_fence(void)
{
    static const struct instruction fence = {"wgmma_fence", SIM_SM90A, attempt_fence};
    gather(&fence, NULL);
}

void gpusim_wgmma_commit(void)
{
    static const struct instruction commit = {"wgmma_commit", SIM_SM90A, attempt_commit};
    gather(&commit, NULL);
}

void gpusim_wgmma_wait(int pending)
{
    static const struct instruction wait = {"wgmma_wait", SIM_SM90A, attempt_wait};
    gather(&wait, &pending);
}

void gpusim_setmaxnreg(int registers)
{
    static const struct instruction setmaxnreg = {"setmaxnreg", SIM_SM90A, attempt_setmaxnreg};
    gather(&setmaxnreg, &registers);
}
