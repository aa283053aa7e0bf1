#include "cluster/visit.h"

#include <math.h>
#include <stdlib.h>

#include "report/statistics.h"

/* Windows aim this much past their length, so that few come out short and have to be repeated. */
#define WINDOW_MARGIN 1.08
#define WARM_UP_SHARE 0.1
#define STEPS_MAX 1e10
enum { WINDOWS_MAX = 50, WINDOW_ATTEMPTS = 4 };

struct visit {
    struct exchange exchange;
    struct result *result;
    struct fault *fault;
    struct figures *figures; /* from the latest steps */
    double seconds;          /* that they took */
};

static bool give(struct visit *v, struct order order, double seconds)
{
    if (exchange_order(&v->exchange, &order, seconds))
        return true;
    *v->fault = exchange_blame(&v->exchange, order.phase);
    return false;
}

static bool phase(struct visit *v, enum phase phase)
{
    return give(v, (struct order){.phase = phase}, 0);
}

/* From the barrier to the last finish. Only the lanes of one node share a clock. */
static double common_window(const struct measurement *m, const struct figures *figures)
{
    double longest = 0, start = INFINITY, end = 0;
    for (int i = 0; i < m->lanes; i++) {
        start = fmin(start, figures[i].window.start);
        end = fmax(end, figures[i].window.end);
        if (i + 1 == m->lanes ||
            !lanes_share_node(&m->layout->lanes[i], &m->layout->lanes[i + 1])) {
            longest = fmax(longest, end - start);
            start = INFINITY;
            end = 0;
        }
    }
    return longest;
}

static bool run_steps(struct visit *v, enum phase phase, double steps)
{
    struct result *result = v->result;
    struct order order = {.phase = phase, .steps = (uint64_t)steps, .choice = result->choice};
    if (!give(v, order, steps * result->step_seconds))
        return false;
    free(v->figures);
    v->figures = exchange_figures(&v->exchange);
    v->seconds = common_window(v->exchange.measurement, v->figures);
    if (!result->step_seconds || v->seconds / steps < result->step_seconds)
        result->step_seconds = v->seconds / steps;
    return true;
}

static double steps_for(const struct result *result, double seconds)
{
    return result->step_seconds > 0 ? fmin(STEPS_MAX, ceil(seconds / result->step_seconds)) : 1;
}

/* Also finds how long a step takes. The first few say little: they load kernels and wake clocks. */
static bool warm_up(struct visit *v, double window_seconds)
{
    const double wanted = WARM_UP_SHARE * window_seconds;
    for (bool first = v->result->rounds == 0;; first = false) {
        double steps = steps_for(v->result, 1.2 * wanted);
        if (!run_steps(v, PHASE_WARM_UP, steps))
            return false;
        if (steps == STEPS_MAX || v->seconds >= (first ? window_seconds : wanted / 2))
            return true;
    }
}

static bool validate(struct visit *v)
{
    if (!phase(v, PHASE_VALIDATE))
        return false;
    struct figures *verdicts = exchange_figures(&v->exchange);
    bool wrong = false;
    for (int i = 0; i < v->exchange.measurement->lanes; i++)
        wrong |= verdicts[i].wrong;
    free(verdicts);
    if (wrong)
        *v->fault = exchange_blame(&v->exchange, PHASE_VALIDATE);
    return !wrong;
}

static void add_sample(const struct visit *v, double steps)
{
    const struct measurement *m = v->exchange.measurement;
    struct result *result = v->result;
    if (!result->lanes) {
        result->lanes = allocate((size_t)m->lanes, sizeof *result->lanes);
        result->shortest_window_seconds = INFINITY;
    }
    double work = 0;
    for (int i = 0; i < m->lanes; i++) {
        work += v->figures[i].work * steps;
        result->lanes[i].work += v->figures[i].work * steps;
        result->lanes[i].device_seconds += v->figures[i].window.device_seconds;
    }
    if (workload_catalog[m->workload].collective)
        work /= m->lanes; /* they all took part in the same operations */
    result->samples = reallocate(result->samples, (size_t)result->sample_count + 1, sizeof(double));
    result->samples[result->sample_count++] = work / v->seconds * 1e-9;
    result->shortest_window_seconds = fmin(result->shortest_window_seconds, v->seconds);
}

static bool take_window(struct visit *v, double seconds)
{
    /* Host MPI is in no comparison of modes, and its steps vary too much to promise a length. */
    const bool exact = v->exchange.measurement->transport != TRANSPORT_MPI;
    double steps = 0;
    for (int attempt = 0;
         attempt == 0 || (exact && attempt < WINDOW_ATTEMPTS && v->seconds < seconds); attempt++) {
        steps = steps_for(v->result, exact ? WINDOW_MARGIN * seconds : seconds);
        if (!phase(v, PHASE_POISON) || !run_steps(v, PHASE_MEASURE, steps) || !validate(v))
            return false;
    }
    if (v->exchange.cluster->rank == 0)
        add_sample(v, steps);
    return true;
}

static bool tune(struct visit *v)
{
    if (!phase(v, PHASE_TUNE))
        return false;
    struct figures *figures = exchange_figures(&v->exchange);
    v->result->choice = figures[0].choice;
    free(figures);
    return true;
}

static bool measure(struct visit *v, double seconds)
{
    const enum transport transport = v->exchange.measurement->transport;
    const double windows = fmin(WINDOWS_MAX, fmax(1, floor(seconds / COMPARABLE_SECONDS + 1e-6)));
    if (!phase(v, PHASE_PREPARE) ||
        (transport && transport != TRANSPORT_MPI && !phase(v, PHASE_CONNECT)) ||
        (v->result->choice < 0 && !tune(v)) || !warm_up(v, seconds / windows))
        return false;
    for (int i = 0; i < (int)windows; i++)
        if (!take_window(v, seconds / windows))
            return false;
    return true;
}

bool visit(struct session *session, const struct measurement *m, struct result *result,
           struct fault *fault)
{
    MPI_Comm active = MPI_COMM_NULL;
    struct visit v = {{session->cluster, &session->crew, m, &active}, result, fault, NULL, 0};
    bool good = measure(&v, session->base->options->seconds_per_result / ROUNDS);
    if (good)
        good = phase(&v, PHASE_RELEASE);
    else if (fault->outcome == RESULT_WRONG &&
             !exchange_order(&v.exchange, &(struct order){.phase = PHASE_RELEASE}, 0))
        session_stop(session, true);
    free(v.figures);
    if (active != MPI_COMM_NULL)
        MPI_Comm_free(&active);
    return good;
}
