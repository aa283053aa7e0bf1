/* Sustained load. A task's buffers fill the GPU; each pass writes every one of them once and is
 * then checked, so no result goes unchecked. The time is cut into a fixed number of periods, and
 * only their totals are kept, so memory use does not grow with it. */
#include <math.h>
#include <stdlib.h>

#include "pure/judge/accept/judge.h"
#include "rank/commands/accept/live_test.h"
#include "shared/base/clock.h"
#include "shared/base/log.h"

#define SAVE_SECONDS 300.0 /* between savings of the report */
enum { PERIODS = 12 };

struct burn {
    struct live_test *live;
    struct exchange exchange;
    struct result *result;
    struct fault fault;
    uint64_t steps, checked; /* operations in a pass, and in all so far */
    double pass_seconds;
    int periods;
    struct total (*history)[PERIODS]; /* by position; on rank 0 */
};

static bool give(struct burn *b, struct order order)
{
    return exchange_give(&b->exchange, order, &b->fault);
}

static bool validate(struct burn *b)
{
    if (!give(b, (struct order){.phase = PHASE_VALIDATE}))
        return false;
    struct figures *verdicts = exchange_figures(&b->exchange);
    const bool right = exchange_all_right(&b->exchange, verdicts, PHASE_VALIDATE, &b->fault);
    free(verdicts);
    return right;
}

/* The caller frees *figures, which a fault leaves NULL. */
static bool take_pass(struct burn *b, uint64_t steps, double seconds, struct figures **figures)
{
    *figures = NULL;
    if (!give(b, (struct order){.phase = PHASE_POISON}) ||
        !give(b, (struct order){.phase = PHASE_MEASURE, .steps = steps, .seconds = seconds}))
        return false;
    struct figures *taken = exchange_figures(&b->exchange);
    if (!validate(b)) {
        free(taken);
        return false;
    }
    b->checked += steps;
    b->pass_seconds = 0;
    for (int i = 0; i < b->exchange.measurement->lanes; i++)
        b->pass_seconds = fmax(b->pass_seconds, taken[i].window.device_seconds);
    b->pass_seconds *= (double)b->steps / (double)steps;
    *figures = taken;
    return true;
}

/* Lanes by themselves each fill their own GPU, but those that work together must take the same
 * steps. An integrated GPU is filled only as far as the host can spare, or as one operation needs.
 */
static void choose_memory_limit(struct measurement *m)
{
    double least = INFINITY;
    bool integrated = false;
    for (int i = 0; i < m->lanes; i++) {
        const struct gpu *gpu = &m->layout->lanes[i].place.gpu;
        const struct task planned = measurement_task(m, i);
        if (gpu->integrated)
            least = fmin(least, fmax(BURN_MEMORY_SHARE * (double)gpu->free_bytes,
                                     task_device_bytes(&planned)));
        least = fmin(least, BURN_MEMORY_SHARE * (double)gpu->memory_bytes);
        integrated |= gpu->integrated;
    }
    m->fills_limit = true;
    if (m->transport || integrated)
        m->memory_limit = (struct memory_limit){.bytes = (uint64_t)least};
}

static void fill_memory(struct burn *b, struct measurement *m)
{
    if (m->layout->backend == BACKEND_CUDA)
        choose_memory_limit(m);
    bool takes_part = false;
    for (int i = 0; i < m->lanes; i++)
        takes_part |= m->layout->lanes[i].place.owner == b->exchange.cluster->rank;
    b->steps = UINT64_MAX;
    for (int i = 0; i < m->lanes; i++) {
        const uint64_t slots = (uint64_t)measurement_task(m, i).slots;
        if (m->transport || !takes_part ||
            m->layout->lanes[i].place.owner == b->exchange.cluster->rank)
            b->steps = slots < b->steps ? slots : b->steps;
    }
}

/* A sample is all lanes' work, or for a collective the slowest group's, by the devices' clocks. */
static void close_period(struct burn *b, const struct figures *sums)
{
    const struct measurement *m = b->exchange.measurement;
    const bool root = b->exchange.cluster->rank == 0;
    double sum = 0, slowest = INFINITY;
    for (int i = 0; i < m->lanes; i++) {
        const struct total total = {sums[i].work, sums[i].window.device_seconds};
        sum += total_rate(total);
        slowest = fmin(slowest, total_rate(total));
        if (root)
            b->history[i][b->periods] = total;
    }
    const double rate = m->grouping    ? result_add_groups(b->result, m, sums, root)
                        : m->transport ? slowest
                                       : sum;
    if (root)
        result_add_figures(b->result, m, sums, 0, false);
    result_add_sample(b->result, rate * workload_unit_scale(m->workload),
                      sums->window.device_seconds);
    b->result->rounds = ++b->periods;
    b->result->status = RESULT_OK;
}

static void add_pass(struct figures *sums, const struct figures *figures, int lanes)
{
    for (int i = 0; i < lanes; i++) {
        const struct figures before = sums[i];
        sums[i] = figures[i];
        sums[i].work += before.work;
        sums[i].window.device_seconds += before.window.device_seconds;
        telemetry_merge(&sums[i].telemetry, before.telemetry);
    }
}

/* Nodes' clocks differ, so rank 0's decides. */
static bool is_past(const struct cluster *cluster, double time)
{
    return cluster_combine(cluster, cluster->rank == 0 && clock_seconds() >= time, clock_seconds());
}

static bool sustain(struct burn *b, double seconds)
{
    const struct cluster *cluster = b->exchange.cluster;
    const int lanes = b->exchange.measurement->lanes;
    const double start = clock_seconds();
    double next_save = start + SAVE_SECONDS;
    struct figures *figures = NULL;
    do {
        struct figures *sums = allocate((size_t)lanes, sizeof *sums);
        bool good = true;
        do {
            good = take_pass(b, b->steps, b->pass_seconds, &figures);
            if (good)
                add_pass(sums, figures, lanes);
            free(figures);
        } while (good && !is_past(cluster, start + seconds * (b->periods + 1) / PERIODS));
        if (good)
            close_period(b, sums);
        free(sums);
        if (!good)
            return false;
        if (is_past(cluster, next_save)) {
            next_save = clock_seconds() + SAVE_SECONDS;
            if (cluster->rank == 0)
                log_message("burn: all is right after %.0f of %.0f minutes",
                            (clock_seconds() - start) / 60, seconds / 60);
            live_test_judge(b->live);
        }
    } while (b->periods < HISTORY_LEAST ||
             (b->periods < PERIODS && !is_past(cluster, start + seconds)));
    return true;
}

static void keep(struct burn *b, double seconds)
{
    cJSON *entry = step_keep(b->live), *lane = NULL;
    if (!entry)
        return;
    cJSON *about = json_add_object(entry, "burn");
    json_add_figure(about, "seconds", seconds);
    json_add_count(about, "operations_checked", (long long)b->checked);
    const double scale = workload_unit_scale(b->exchange.measurement->workload);
    int position = 0;
    cJSON_ArrayForEach (lane, json_member(entry, "per_rank")) {
        cJSON *history = cJSON_AddArrayToObject(lane, "history");
        for (int i = 0; i < b->periods; i++)
            json_add_figure(history, NULL, total_rate(b->history[position][i]) * scale);
        position++;
    }
}

/* One operation comes first: it loads the kernels, and shows how long a pass may take. */
static bool begin(struct burn *b)
{
    const struct measurement *m = b->exchange.measurement;
    struct figures *figures = NULL;
    const bool good =
        session_start(&b->live->runner.session, m, &b->fault) &&
        give(b, (struct order){.phase = PHASE_PREPARE}) &&
        (m->transport != TRANSPORT_NCCL || give(b, (struct order){.phase = PHASE_CONNECT})) &&
        take_pass(b, 1, 0, &figures);
    free(figures);
    return good;
}

/* Returns how long the load lasted if it ended in a fault, and otherwise infinity. */
static double burn_lanes(struct live_test *live, enum test test, double seconds)
{
    struct measurement *m = &live->measurement;
    struct session *session = &live->runner.session;
    MPI_Comm active = MPI_COMM_NULL;
    struct burn b = {
        live, {session->cluster, &session->workers, m, &active}, step_plan(live, test, 0)};
    b.history = allocate(session->cluster->rank == 0 ? (size_t)m->lanes : 0, sizeof *b.history);
    fill_memory(&b, m);
    bool good = m->skip[0] || begin(&b);
    double lasted = clock_seconds();
    good = good && (m->skip[0] ||
                    (sustain(&b, seconds) && give(&b, (struct order){.phase = PHASE_RELEASE})));
    lasted = clock_seconds() - lasted;
    if (good || b.periods)
        keep(&b, lasted);
    if (!good) {
        step_fail(live, test, &b.fault);
        keep(&b, lasted);
    }
    if (active != MPI_COMM_NULL)
        MPI_Comm_free(&active);
    free(b.history);
    live_test_judge(live);
    return good ? INFINITY : lasted;
}

/* After a fault the others go on for the time that is left, and for a few passes at least. */
void burn(struct live_test *live, enum test test, double seconds)
{
    for (int faulted = 0; step_choose_lanes(live, test, NULL) && live->layout.count != faulted;) {
        const double lasted = burn_lanes(live, test, seconds);
        if (isinf(lasted))
            return;
        seconds = fmax(0, seconds - lasted);
        faulted = live->layout.count;
    }
}
