#include "rank/cluster/round.h"

#include <math.h>
#include <stdlib.h>

#include "shared/base/statistics.h"

/* A window aims this much past its length. One that still comes out short is extended. */
#define WINDOW_MARGIN 1.02
#define EXTENSION_MARGIN 1.25
#define WARM_UP_SHARE 0.1
#define GAPLESS_SHARE 0.1
/* A launch leaves a gap of a few microseconds, which is under 1% of a longer step. */
#define GAPLESS_STEP_SECONDS 500e-6
#define LATENCY_SHARE 0.1
#define PART_SHARE 0.5
#define SHORTEST_TURN_SECONDS 0.01
#define STEPS_MAX 1e10
enum { WINDOWS_MAX = 50, EXTENSIONS_MAX = 6, TUNING_STEPS = 30 };

struct round {
    struct driver *driver;
    const struct measurement *m;
    struct result *result;
    bool root;    /* only rank 0 keeps each lane's figures */
    double steps; /* how many the latest were */
};

static double steps_for(const struct result *result, double seconds)
{
    return result->step_seconds > 0 ? fmin(STEPS_MAX, ceil(seconds / result->step_seconds)) : 1;
}

static struct order steps_order(struct round *r, enum phase phase, double steps)
{
    r->steps = steps;
    return (struct order){.phase = phase,
                          .steps = (uint64_t)steps,
                          .choice = r->result->choice > 0 ? r->result->choice : 0,
                          .seconds = steps * r->result->step_seconds};
}

static bool take_warm_up_steps(struct round *r, double steps)
{
    if (!driver_order(r->driver, steps_order(r, PHASE_WARM_UP, steps)))
        return false;
    r->result->step_seconds = r->driver->seconds / steps;
    return true;
}

/* Also finds how long a step takes. The first few say little: they load kernels and wake clocks. */
static bool warm_up(struct round *r, double window_seconds)
{
    const double wanted = WARM_UP_SHARE * window_seconds;
    if (r->result->rounds > 0 && measurement_runs_in_ranks(r->m))
        return true; /* the ranks warm up before each window */
    for (bool first = !r->result->step_seconds;; first = false) {
        const double steps = steps_for(r->result, wanted);
        if (!take_warm_up_steps(r, steps))
            return false;
        if (steps == STEPS_MAX || r->driver->seconds >= (first ? window_seconds : wanted / 2))
            return true;
    }
}

/* Steps that all lanes start together, for about that long. `part` is as in an order. */
static bool take_checked_steps(struct round *r, enum phase phase, int part, double seconds)
{
    struct driver *d = r->driver;
    struct order order = steps_order(r, phase, steps_for(r->result, seconds));
    order.part = part;
    if (!driver_checked_steps(d, order))
        return false;
    if (r->root)
        result_add_sums(r->result, r->m, d->answers);
    if (r->root && !part)
        result_add_figures(r->result, r->m, d->timed, d->turn.peer, phase == PHASE_GAPLESS);
    return true;
}

/* The same for the steps that a sample is made of. */
static bool take_window(struct round *r, double seconds)
{
    if (!take_checked_steps(r, PHASE_MEASURE, 0, seconds))
        return false;
    r->result->step_seconds = r->driver->seconds / r->steps;
    r->driver->session->record->timed_seconds += r->driver->seconds;
    return true;
}

struct sample {
    double rate, seconds;
};

static bool sample_groups(struct round *r, double seconds, struct sample *sample)
{
    if (!take_window(r, seconds))
        return false;
    *sample = (struct sample){.rate = result_add_groups(r->result, r->m, r->driver->timed, r->root),
                              .seconds = r->driver->seconds};
    return true;
}

/* A window that is too short to compare across modes gets further steps. Taking it again
 * instead would cost twice the time, and throw away just the fast samples. */
static bool sample_together(struct round *r, double seconds, struct sample *sample)
{
    const struct measurement *m = r->m;
    const bool compared = !measurement_runs_in_ranks(m);
    double work = 0, taken = 0, next = compared ? WINDOW_MARGIN * seconds : seconds;
    for (int i = 0; i < (compared ? EXTENSIONS_MAX : 1) && taken < seconds; i++) {
        if (!take_window(r, next))
            return false;
        for (int lane = 0; lane < m->lanes; lane++)
            work += r->driver->timed[lane].work;
        taken += r->driver->seconds;
        next = EXTENSION_MARGIN * (WINDOW_MARGIN * seconds - taken);
    }
    /* In a collective they all took part in the same operations. */
    const int sharers = measurement_is_collective(m) ? m->lanes : 1;
    *sample = (struct sample){.rate = work / sharers / taken, .seconds = taken};
    return true;
}

/* One GPU, or one pair, of each node at a time. The sample is the median of their rates. */
static bool sample_in_turns(struct round *r, double seconds, struct sample *sample)
{
    const struct measurement *m = r->m;
    const int node_gpus = m->usage.most_devices_on_node, peers = measurement_peers(m);
    const double each = fmax(seconds / node_gpus / peers, fmin(seconds, SHORTEST_TURN_SECONDS));
    double *rates = allocate((size_t)m->lanes * (size_t)peers, sizeof *rates);
    int count = 0;
    bool good = true;
    for (int turn = 0; good && turn < node_gpus * peers; turn++) {
        r->driver->turn =
            (struct turn){.taken = true, .local_index = turn / peers, .peer = turn % peers};
        if (peers > 1 && r->driver->turn.local_index == r->driver->turn.peer)
            continue;
        good = warm_up(r, each) && take_window(r, each);
        for (const struct figures *f = r->driver->timed; good && f < r->driver->timed + m->lanes;
             f++)
            if (f->work > 0)
                rates[count++] = f->work / (f->window.end - f->window.start);
    }
    r->driver->turn = (struct turn){0};
    *sample = (struct sample){.rate = median(rates, count), .seconds = r->driver->seconds};
    free(rates);
    return good;
}

static bool take_sample(struct round *r, double seconds, struct sample *sample)
{
    if (r->m->alone)
        return sample_in_turns(r, seconds, sample);
    if (r->m->grouping)
        return sample_groups(r, seconds, sample);
    return sample_together(r, seconds, sample);
}

/* The first round decides how many samples a round has: it stops when they agree. */
static bool take_samples(struct round *r, int most, double seconds)
{
    const struct measurement *m = r->m;
    struct result *result = r->result;
    const int count = result->rounds ? result->sample_count / result->rounds : most;
    for (int i = 1; i <= count; i++) {
        struct sample sample = {0};
        if (!take_sample(r, seconds, &sample))
            return false;
        result_add_sample(result, sample.rate * workload_unit_scale(m->workload), sample.seconds);
        if (result->rounds == 0 &&
            result_has_settled(result, r->driver->session->base->options->settle_percent))
            break;
    }
    return true;
}

static bool tune(struct round *r)
{
    /* A step first, to know how long the trials may take. */
    if (!take_warm_up_steps(r, 1))
        return false;
    const struct order order = {.phase = PHASE_TUNE, .seconds = TUNING_STEPS * r->driver->seconds};
    if (!driver_order(r->driver, order))
        return false;
    r->result->choice = r->driver->answers[0].choice;
    r->result->step_seconds = 0;
    return true;
}

/* Where a GPU has one lane to itself, and the latest window's steps were short. A burst of long
 * steps would only show the GPU before its power limit has slowed it. */
static bool wants_gapless(const struct round *r)
{
    const struct measurement *m = r->m;

    return m->layout->backend == BACKEND_CUDA && m->mode == MODE_MULTI && m->streams == 1 &&
           m->usage.most_on_device == 1 && workload_at(m->workload)->one_kernel &&
           !measurement_spills(m) &&
           r->driver->timed[0].window.device_seconds < GAPLESS_STEP_SECONDS * r->steps;
}

/* A graph hides single operations, and on several streams they overlap. */
static bool wants_latencies(const struct measurement *m)
{
    return measurement_is_collective(m) && !m->grouping && m->streams == 1 &&
           !m->collective.graph_steps;
}

static bool take_latencies(struct round *r, double seconds)
{
    const double steps = fmin(LATENCIES_MAX, steps_for(r->result, seconds));
    if (!driver_order(r->driver, steps_order(r, PHASE_LATENCY, steps)))
        return false;
    const struct latencies latencies = driver_latencies(r->driver);
    result_add_latencies(r->result, &latencies, (int)steps);
    return true;
}

/* What is measured beside the samples. */
static bool take_extras(struct round *r, double window_seconds)
{
    for (int part = 1; part <= workload_at(r->m->workload)->parts; part++)
        if (!take_checked_steps(r, PHASE_MEASURE, part, PART_SHARE * window_seconds))
            return false;
    if (wants_latencies(r->m))
        return take_latencies(r, LATENCY_SHARE * window_seconds);
    if (wants_gapless(r))
        return take_checked_steps(r, PHASE_GAPLESS, 0, GAPLESS_SHARE * window_seconds);
    return true;
}

bool round_take(struct driver *driver, struct session *session, const struct measurement *m,
                struct result *result)
{
    struct round r = {
        .driver = driver, .m = m, .result = result, .root = session->cluster->rank == 0};
    const double seconds = session->base->options->seconds_per_result / ROUNDS;
    const double windows = fmin(WINDOWS_MAX, fmax(1, floor(seconds / COMPARABLE_SECONDS + 1e-6)));
    const double window_seconds = seconds / windows;
    if (!driver_open(driver, session, m))
        return false;
    if (result->choice < 0 && !tune(&r))
        return false;
    if (!m->alone && !warm_up(&r, window_seconds)) /* GPUs that take turns warm up in their turn */
        return false;
    if (!take_samples(&r, (int)windows, window_seconds) || !take_extras(&r, window_seconds) ||
        !driver_release(driver))
        return false;
    result->status = RESULT_OK;
    result->mps_evidence = session->mps_evidence;
    result->rounds++;
    return true;
}
