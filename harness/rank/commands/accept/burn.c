/* Sustained load. A task's buffers fill the GPU; each pass writes every one of them once and is
 * then checked, so no result goes unchecked. The time is cut into a fixed number of periods, and
 * only their totals are kept, so memory use does not grow with it. */
#include <math.h>
#include <stdlib.h>

#include "pure/judge/accept/judge.h"
#include "rank/cluster/driver.h"
#include "rank/commands/accept/live_test.h"
#include "shared/base/clock.h"
#include "shared/base/log.h"

#define SAVE_SECONDS 300.0 /* between savings of the report */
enum { PERIODS = 12 };

struct burn {
    struct live_test *live;
    const struct cluster *cluster;
    const struct measurement *m;
    struct driver driver;
    struct result *result;
    uint64_t steps, checked; /* operations in a pass, and in all so far */
    double pass_seconds;
    int periods;
    struct total (*history)[PERIODS]; /* by position; on rank 0 */
};

static bool take_pass(struct burn *b, uint64_t steps)
{
    const struct order order = {.phase = PHASE_MEASURE, .steps = steps, .seconds = b->pass_seconds};
    if (!driver_checked_steps(&b->driver, order))
        return false;
    double longest = 0;
    for (int i = 0; i < b->m->lanes; i++)
        longest = fmax(longest, b->driver.timed[i].window.device_seconds);
    b->pass_seconds = longest * (double)b->steps / (double)steps;
    b->checked += steps;
    return true;
}

/* Lanes by themselves each fill their own GPU, but those that work together must take the same
 * steps. Only free memory is filled, since a display or the host may hold the rest; but at least
 * what one operation needs.
 */
static void choose_memory_limit(struct measurement *m)
{
    double least = INFINITY;
    bool integrated = false;
    for (int i = 0; i < m->lanes; i++) {
        const struct gpu *gpu = &m->layout->lanes[i].place.gpu;
        const struct task planned = measurement_task(m, i);
        least = fmin(
            least, fmax(BURN_MEMORY_SHARE * (double)gpu->free_bytes, task_device_bytes(&planned)));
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
        takes_part |= m->layout->lanes[i].place.owner == b->cluster->rank;
    b->steps = UINT64_MAX;
    for (int i = 0; i < m->lanes; i++) {
        const uint64_t slots = (uint64_t)measurement_task(m, i).slots;
        if (m->transport || !takes_part || m->layout->lanes[i].place.owner == b->cluster->rank)
            b->steps = slots < b->steps ? slots : b->steps;
    }
}

/* A sample is all lanes' work, or for a collective the slowest group's, by the devices' clocks. */
static void close_period(struct burn *b, const struct figures *sums)
{
    const struct measurement *m = b->m;
    const bool root = b->cluster->rank == 0;
    double sum = 0, slowest = INFINITY;
    for (int i = 0; i < m->lanes; i++) {
        const struct total total = {.work = sums[i].work,
                                    .device_seconds = sums[i].window.device_seconds};
        sum += total_rate(total);
        slowest = fmin(slowest, total_rate(total));
        if (root)
            b->history[i][b->periods] = total;
    }
    double rate = m->transport ? slowest : sum;
    if (m->grouping)
        rate = result_add_groups(b->result, m, sums, root);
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

static bool take_period(struct burn *b, double until)
{
    struct figures *sums = allocate((size_t)b->m->lanes, sizeof *sums);
    while (take_pass(b, b->steps)) {
        add_pass(sums, b->driver.timed, b->m->lanes);
        if (is_past(b->cluster, until)) {
            close_period(b, sums);
            break;
        }
    }
    free(sums);
    return !b->driver.failed;
}

static bool sustain(struct burn *b, double seconds)
{
    const double start = clock_seconds();
    double next_save = start + SAVE_SECONDS;
    while (b->periods < PERIODS) {
        if (!take_period(b, start + seconds * (b->periods + 1) / PERIODS))
            return false;
        if (is_past(b->cluster, next_save)) {
            next_save = clock_seconds() + SAVE_SECONDS;
            if (b->cluster->rank == 0)
                log_message("burn: all is right after %.0f of %.0f minutes",
                            (clock_seconds() - start) / 60, seconds / 60);
            live_test_judge(b->live);
        }
        if (b->periods >= HISTORY_LEAST && is_past(b->cluster, start + seconds))
            break;
    }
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
    const double scale = workload_unit_scale(b->m->workload);
    int position = 0;
    cJSON_ArrayForEach (lane, json_member(entry, "per_rank")) {
        cJSON *history = cJSON_AddArrayToObject(lane, "history");
        for (int i = 0; i < b->periods; i++)
            json_add_figure(history, NULL, total_rate(b->history[position][i]) * scale);
        position++;
    }
}

/* Returns how long the load lasted if it ended in a fault, and otherwise infinity. */
static double load_lanes(struct burn *b, enum test test, double seconds)
{
    /* One operation comes first: it loads the kernels, and shows how long a pass may take. */
    const bool began = driver_open(&b->driver, &b->live->runner.session, b->m) && take_pass(b, 1);
    const double start = clock_seconds();
    const bool good = began && sustain(b, seconds) && driver_release(&b->driver);
    const double lasted = clock_seconds() - start;
    if (b->periods > 0) /* the figures from before a fault count too */
        keep(b, lasted);
    if (!good) {
        step_fail(b->live, test, &b->driver.fault);
        keep(b, lasted);
    }
    driver_close(&b->driver);
    return good ? INFINITY : lasted;
}

static double burn_lanes(struct live_test *live, enum test test, double seconds)
{
    struct measurement *m = &live->measurement;
    struct burn b = {.live = live,
                     .cluster = live->runner.session.cluster,
                     .m = m,
                     .result = step_plan(live, test, 0)};
    b.history = allocate(b.cluster->rank == 0 ? (size_t)m->lanes : 0, sizeof *b.history);
    fill_memory(&b, m);
    double lasted = INFINITY;
    if (m->skip[0])
        keep(&b, 0);
    else
        lasted = load_lanes(&b, test, seconds);
    free(b.history);
    live_test_judge(live);
    return lasted;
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
