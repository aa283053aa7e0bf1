#include "rank/cluster/round.h"

#include <math.h>
#include <stdlib.h>

#include "shared/base/clock.h"
#include "shared/base/statistics.h"

/* A window aims this much past its length. One that still comes out short is extended. */
#define WINDOW_MARGIN 1.02
#define EXTENSION_MARGIN 1.25
#define WARM_UP_SHARE 0.1
#define GAPLESS_SHARE 0.1
/* A launch leaves a gap of a few microseconds, which is under 1% of a longer step. */
#define GAPLESS_STEP_SECONDS 500e-6
#define LATENCY_SHARE 0.1
#define SHORTEST_TURN_SECONDS 0.01
#define STEPS_MAX 1e10
/* Pinning, filling and checking spilled data may be this slow without being a hang. */
#define SPILLED_BYTES_PER_SECOND 2e8
enum { WINDOWS_MAX = 50, EXTENSIONS_MAX = 6, WINDOWS_TO_SETTLE = 3, TUNING_STEPS = 30 };

struct round {
    struct exchange exchange;
    struct record *record;
    struct result *result;
    struct fault *fault;
    struct turn turn;
    struct figures *figures; /* from the latest steps */
    double steps, seconds;   /* how many those were, and how long they took */
};

static bool give(struct round *v, struct order order)
{
    order.turn = v->turn;
    const double start = clock_seconds();
    const bool good = exchange_give(&v->exchange, order, v->fault);
    v->record->phase_seconds[order.phase] += clock_seconds() - start;
    return good;
}

static bool phase(struct round *v, enum phase phase)
{
    const struct task task = measurement_task(v->exchange.measurement, 0);
    double seconds = task.spilled ? task_host_bytes(&task) / SPILLED_BYTES_PER_SECOND : 0;
    return give(v, (struct order){.phase = phase, .seconds = seconds});
}

/* Only the lanes of one node share a clock. */
double common_window(const struct measurement *m, const struct figures *figures)
{
    double longest = 0, start = INFINITY, end = 0;
    for (int i = 0; i < m->lanes; i++) {
        if (figures[i].work > 0) {
            start = fmin(start, figures[i].window.start);
            end = fmax(end, figures[i].window.end);
        }
        if (i + 1 == m->lanes ||
            !lanes_share_node(&m->layout->lanes[i], &m->layout->lanes[i + 1])) {
            longest = fmax(longest, end - start);
            start = INFINITY;
            end = 0;
        }
    }
    return longest;
}

static bool run_steps(struct round *v, enum phase phase, double steps)
{
    struct result *result = v->result;
    if (!give(v, (struct order){.phase = phase,
                                .steps = (uint64_t)steps,
                                .choice = result->choice > 0 ? result->choice : 0,
                                .seconds = steps * result->step_seconds}))
        return false;
    free(v->figures);
    v->figures = exchange_figures(&v->exchange);
    v->steps = steps;
    v->seconds = common_window(v->exchange.measurement, v->figures);
    if (phase != PHASE_GAPLESS)
        result->step_seconds = v->seconds / steps;
    return true;
}

static double steps_for(const struct result *result, double seconds)
{
    return result->step_seconds > 0 ? fmin(STEPS_MAX, ceil(seconds / result->step_seconds)) : 1;
}

/* Also finds how long a step takes. The first few say little: they load kernels and wake clocks. */
static bool warm_up(struct round *v, double window_seconds)
{
    const double wanted = WARM_UP_SHARE * window_seconds;
    if (v->result->rounds > 0 && measurement_runs_in_ranks(v->exchange.measurement))
        return true; /* the ranks warm up before each window */
    for (bool first = !v->result->step_seconds;; first = false) {
        double steps = steps_for(v->result, wanted);
        if (!run_steps(v, PHASE_WARM_UP, steps))
            return false;
        if (steps == STEPS_MAX || v->seconds >= (first ? window_seconds : wanted / 2))
            return true;
    }
}

static bool validate(struct round *v)
{
    if (measurement_overwrites_input(v->exchange.measurement) &&
        !(phase(v, PHASE_POISON) &&
          give(v, (struct order){
                      .phase = PHASE_ONCE, .steps = 1, .seconds = v->result->step_seconds})))
        return false;
    if (!phase(v, PHASE_VALIDATE))
        return false;
    struct figures *verdicts = exchange_figures(&v->exchange);
    const bool right = exchange_all_right(&v->exchange, verdicts, PHASE_VALIDATE, v->fault);
    if (right && v->exchange.cluster->rank == 0)
        result_add_splits(v->result, v->exchange.measurement, verdicts);
    free(verdicts);
    return right;
}

/* Steps that all lanes start together, with their output poisoned before and checked after. */
static bool take_checked_steps(struct round *v, enum phase kind, double seconds)
{
    if (!phase(v, PHASE_POISON) || !run_steps(v, kind, steps_for(v->result, seconds)) ||
        !validate(v))
        return false;
    v->record->timed_seconds += kind == PHASE_MEASURE ? v->seconds : 0;
    if (v->exchange.cluster->rank == 0)
        result_add_figures(v->result, v->exchange.measurement, v->figures, v->turn.peer,
                           kind == PHASE_GAPLESS);
    return true;
}

struct sample {
    double rate, seconds;
};

static bool sample_groups(struct round *v, double seconds, struct sample *sample)
{
    if (!take_checked_steps(v, PHASE_MEASURE, seconds))
        return false;
    *sample = (struct sample){result_add_groups(v->result, v->exchange.measurement, v->figures,
                                                v->exchange.cluster->rank == 0),
                              v->seconds};
    return true;
}

/* A window that is too short to compare across modes gets a further stretch. Taking it again
 * instead would cost twice the time, and throw away just the fast samples. */
static bool sample_together(struct round *v, double seconds, struct sample *sample)
{
    const struct measurement *m = v->exchange.measurement;
    const bool compared = !measurement_runs_in_ranks(m);
    double work = 0, taken = 0, next = compared ? WINDOW_MARGIN * seconds : seconds;
    for (int i = 0; i < (compared ? EXTENSIONS_MAX : 1) && taken < seconds; i++) {
        if (!take_checked_steps(v, PHASE_MEASURE, next))
            return false;
        for (int lane = 0; lane < m->lanes; lane++)
            work += v->figures[lane].work;
        taken += v->seconds;
        next = EXTENSION_MARGIN * (WINDOW_MARGIN * seconds - taken);
    }
    /* In a collective they all took part in the same operations. */
    const int sharers = workload_catalog[m->workload].collective ? m->lanes : 1;
    *sample = (struct sample){work / sharers / taken, taken};
    return true;
}

/* One GPU, or one pair, of each node at a time. The sample is the median of their rates. */
static bool sample_in_turns(struct round *v, double seconds, struct sample *sample)
{
    const struct measurement *m = v->exchange.measurement;
    const int node_gpus = m->usage.most_devices_on_node, peers = measurement_peers(m);
    const double each = fmax(seconds / node_gpus / peers, fmin(seconds, SHORTEST_TURN_SECONDS));
    double *rates = allocate((size_t)m->lanes * (size_t)peers, sizeof *rates);
    int count = 0;
    bool good = true;
    for (int turn = 0; good && turn < node_gpus * peers; turn++) {
        v->turn = (struct turn){true, turn / peers, turn % peers};
        if (peers > 1 && v->turn.local_index == v->turn.peer)
            continue;
        good = warm_up(v, each) && take_checked_steps(v, PHASE_MEASURE, each);
        for (const struct figures *f = v->figures; good && f < v->figures + m->lanes; f++)
            if (f->work > 0)
                rates[count++] = f->work / (f->window.end - f->window.start);
    }
    v->turn = (struct turn){0};
    *sample = (struct sample){median(rates, count), v->seconds};
    free(rates);
    return good;
}

static bool take_sample(struct round *v, double seconds, struct sample *sample)
{
    if (v->exchange.measurement->alone)
        return sample_in_turns(v, seconds, sample);
    if (v->exchange.measurement->grouping)
        return sample_groups(v, seconds, sample);
    return sample_together(v, seconds, sample);
}

/* The first round decides how many samples a round has: it stops when they agree. */
static bool take_samples(struct round *v, int most, double seconds)
{
    const struct measurement *m = v->exchange.measurement;
    struct result *result = v->result;
    const int count = result->rounds ? result->sample_count / result->rounds : most;
    for (int i = 1; i <= count; i++) {
        struct sample sample = {0};
        if (!take_sample(v, seconds, &sample))
            return false;
        result_add_sample(result, sample.rate * workload_unit_scale(m->workload), sample.seconds);
        if (result->rounds == 0 && i >= WINDOWS_TO_SETTLE &&
            100 * spread(result->samples + i - WINDOWS_TO_SETTLE, WINDOWS_TO_SETTLE) <
                v->exchange.workers->base->options->settle_percent)
            break;
    }
    return true;
}

static bool tune(struct round *v)
{
    /* A step first, to know how long the trials may take. */
    if (!run_steps(v, PHASE_WARM_UP, 1) ||
        !give(v, (struct order){.phase = PHASE_TUNE, .seconds = TUNING_STEPS * v->seconds}))
        return false;
    struct figures *figures = exchange_figures(&v->exchange);
    v->result->choice = figures[0].choice;
    v->result->step_seconds = 0;
    free(figures);
    return true;
}

/* Where a GPU has one lane to itself, and the latest window's steps were short. A burst of long
 * steps would only show the GPU before its power limit has slowed it. */
static bool wants_gapless(const struct round *v)
{
    const struct measurement *m = v->exchange.measurement;
    const enum bound bound = workload_catalog[m->workload].bound;
    return m->layout->backend == BACKEND_CUDA && m->mode == MODE_MULTI && m->streams == 1 &&
           m->usage.most_on_device == 1 && (bound == BOUND_MEMORY || bound == BOUND_ARITHMETIC) &&
           !measurement_spills(m) &&
           v->figures[0].window.device_seconds < GAPLESS_STEP_SECONDS * v->steps;
}

/* A graph hides single operations, and on several streams they overlap. */
static bool wants_latencies(const struct measurement *m)
{
    return workload_catalog[m->workload].collective && !m->grouping && m->streams == 1 &&
           !m->collective.graph_steps;
}

static bool take_latencies(struct round *v, double seconds)
{
    const double steps = fmin(LATENCIES_MAX, steps_for(v->result, seconds));
    if (!give(v, (struct order){.phase = PHASE_LATENCY,
                                .steps = (uint64_t)steps,
                                .seconds = steps * v->result->step_seconds}))
        return false;
    const struct latencies latencies = exchange_latencies(&v->exchange);
    result_add_latencies(v->result, &latencies, (int)steps);
    return true;
}

static bool measure(struct round *v, double seconds)
{
    const struct measurement *m = v->exchange.measurement;
    const double windows = fmin(WINDOWS_MAX, fmax(1, floor(seconds / COMPARABLE_SECONDS + 1e-6)));
    seconds /= windows;
    return phase(v, PHASE_PREPARE) &&
           (!m->transport || m->transport == TRANSPORT_MPI || phase(v, PHASE_CONNECT)) &&
           (v->result->choice >= 0 || tune(v)) && (m->alone || warm_up(v, seconds)) &&
           take_samples(v, (int)windows, seconds) &&
           (!wants_latencies(m) || take_latencies(v, LATENCY_SHARE * seconds)) &&
           (!wants_gapless(v) || take_checked_steps(v, PHASE_GAPLESS, GAPLESS_SHARE * seconds));
}

bool round_take(struct session *session, const struct measurement *m, struct result *result,
                struct fault *fault)
{
    MPI_Comm active = MPI_COMM_NULL;
    struct host_sums sums = {0};
    struct round v = {
        {session->cluster, &session->workers, m, &active, &sums}, session->record, result, fault};
    bool good = measure(&v, session->base->options->seconds_per_result / ROUNDS);
    if (good)
        good = give(&v, (struct order){.phase = PHASE_RELEASE});
    else if (fault->outcome == RESULT_WRONG &&
             !exchange_order(&v.exchange, &(struct order){.phase = PHASE_RELEASE}, 0))
        session_stop(session, STOP_AFTER_FAULT);
    free(v.figures);
    host_sums_close(&sums);
    if (active != MPI_COMM_NULL)
        MPI_Comm_free(&active);
    return good;
}
