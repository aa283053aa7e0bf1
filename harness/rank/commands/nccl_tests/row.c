#include "rank/commands/nccl_tests/row.h"

#include <stdlib.h>

#include "rank/cluster/exchange.h"
#include "shared/base/log.h"

struct trial {
    struct sweep *sweep;
    struct exchange exchange;
    struct fault *fault;
    double step_seconds;
};

static bool give(struct trial *t, enum phase phase, int steps)
{
    const struct order order = {
        .phase = phase, .steps = (uint64_t)steps, .seconds = steps * t->step_seconds};
    return exchange_give(&t->exchange, order, t->fault);
}

static bool warm_up(struct trial *t, int steps)
{
    if (!give(t, PHASE_WARM_UP, steps))
        return false;
    struct figures *figures = exchange_figures(&t->exchange);
    t->step_seconds = (figures[0].window.end - figures[0].window.start) / steps;
    free(figures);
    return true;
}

static void take_times(struct trial *t, double operations, struct cell *cell)
{
    const struct measurement *m = t->exchange.measurement;
    const enum average average = (enum average)t->sweep->flags->average;
    struct figures *figures = exchange_figures(&t->exchange);
    struct cell *groups = allocate((size_t)m->grouping->count, sizeof *groups);
    int *firsts = allocate((size_t)m->grouping->count, sizeof *firsts);
    for (int i = 0; i < m->lanes; i++) {
        const struct member member = measurement_member(m, i);
        const double own = (figures[i].window.end - figures[i].window.start) / operations;
        double *seconds = &groups[member.group].seconds;
        if (average == AVERAGE_MEAN)
            *seconds += own / member.ranks;
        else if (average == AVERAGE_FIRST
                     ? member.rank == 0
                     : !*seconds || (own < *seconds) == (average == AVERAGE_LEAST))
            *seconds = own;
        firsts[member.group] = member.rank == 0 ? i : firsts[member.group];
    }
    for (int group = 0; group < m->grouping->count; group++) {
        const struct collective_call call = measurement_task(m, firsts[group]).call;
        struct cell *own = &groups[group];
        own->count = call.count;
        own->bytes = collective_bytes(call);
        own->algbw = own->bytes ? 1e-9 * (double)own->bytes / own->seconds : 0;
        own->busbw = own->algbw * collective_bus_factor(call);
        t->sweep->group_sums[group] += own->busbw;
        if (group == 0 || own->busbw < cell->busbw)
            *cell = *own;
    }
    t->sweep->sum += cell->busbw;
    t->sweep->cells++;
    free(firsts);
    free(groups);
    free(figures);
}

/* The first check is of the timed calls themselves, wherever they leave something to check. Those
 * of one group may run at once in one buffer, where NCCL keeps partial sums if it is registered. */
static bool check(struct trial *t, int pass, double *wrong)
{
    const struct measurement *m = t->exchange.measurement;
    if ((pass > 0 || m->collective.fused || measurement_overwrites_input(m)) &&
        !(give(t, PHASE_POISON, 0) && give(t, PHASE_ONCE, 1)))
        return false;
    if (!give(t, PHASE_VALIDATE, 0))
        return false;
    struct figures *figures = exchange_figures(&t->exchange);
    bool failed = false;
    for (int i = 0; i < m->lanes; i++) {
        failed |= figures[i].wrong;
        *wrong += figures[i].wrong ? fmax(1, (double)figures[i].wrong_elements) : 0;
    }
    free(figures);
    if (failed && t->sweep->failed_checks++ == 0) {
        struct fault fault = exchange_blame(&t->exchange, PHASE_VALIDATE);
        if (t->exchange.cluster->rank == 0)
            log_message("%s", fault.text);
        free(fault.blamed);
    }
    return true;
}

bool row_measure_cell(struct sweep *sweep, const struct measurement *m, struct cell *cell,
                      struct fault *fault)
{
    const struct flags *flags = sweep->flags;
    struct trial t = {
        sweep, {sweep->session->cluster, &sweep->session->workers, m, &sweep->active}, fault};
    const bool graphed = m->collective.graph_steps;
    const int steps = graphed ? flags->graph_launches : flags->iterations;
    if (!give(&t, PHASE_PREPARE, 0) ||
        (m->transport != TRANSPORT_MPI && !give(&t, PHASE_CONNECT, 0)) ||
        (flags->warm_ups && !warm_up(&t, graphed ? 1 : flags->warm_ups)) ||
        !give(&t, PHASE_POISON, 0) || !give(&t, PHASE_MEASURE, steps))
        return false;
    take_times(&t, (double)flags->iterations * flags->fused * (graphed ? steps : 1), cell);
    cell->wrong = flags->checks ? 0 : NAN;
    for (int pass = 0; pass < flags->checks; pass++)
        if (!check(&t, pass, &cell->wrong))
            return false;
    return give(&t, PHASE_RELEASE, 0);
}
