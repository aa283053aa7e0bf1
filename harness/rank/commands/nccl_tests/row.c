#include "rank/commands/nccl_tests/row.h"

#include <stdlib.h>

#include "rank/cluster/driver.h"
#include "shared/base/log.h"

/* Takes one more lane's time into its group's, which starts as 0, as -a says. */
static double combine(enum average average, double so_far, double own, struct member member)
{
    switch (average) {
    case AVERAGE_FIRST:
        return member.rank == 0 ? own : so_far;
    case AVERAGE_MEAN:
        return so_far + own / member.ranks;
    case AVERAGE_LEAST:
        return so_far > 0 ? fmin(so_far, own) : own;
    default:
        return fmax(so_far, own);
    }
}

static void take_times(struct sweep *sweep, const struct driver *driver, double operations,
                       struct cell *cell)
{
    const struct measurement *m = driver->measurement;
    struct cell *groups = allocate((size_t)m->grouping->count, sizeof *groups);
    int *firsts = allocate((size_t)m->grouping->count, sizeof *firsts);
    for (int i = 0; i < m->lanes; i++) {
        const struct member member = measurement_member(m, i);
        const struct window window = driver->timed[i].window;
        double *seconds = &groups[member.group].seconds;
        *seconds = combine((enum average)sweep->flags->average, *seconds,
                           (window.end - window.start) / operations, member);
        if (member.rank == 0)
            firsts[member.group] = i;
    }
    for (int group = 0; group < m->grouping->count; group++) {
        const struct collective_call call = measurement_task(m, firsts[group]).call;
        struct cell *own = &groups[group];
        own->count = call.count;
        own->bytes = collective_bytes(call);
        own->algbw = own->bytes ? 1e-9 * (double)own->bytes / own->seconds : 0;
        own->busbw = own->algbw * collective_bus_factor(call);
        sweep->group_sums[group] += own->busbw;
        if (group == 0 || own->busbw < cell->busbw)
            *cell = *own;
    }
    sweep->sum += cell->busbw;
    sweep->cells++;
    free(firsts);
    free(groups);
}

/* A wrong result is counted, and the sweep goes on. The first check is of the timed calls
 * themselves, unless they were fused: those may run at once in one buffer, where NCCL keeps partial
 * sums if it is registered. */
static bool check(struct sweep *sweep, struct driver *driver, int pass, double step_seconds,
                  double *wrong)
{
    const struct measurement *m = driver->measurement;
    if (driver_check(driver, pass > 0 || m->collective.fused, step_seconds))
        return true;
    if (driver->fault.outcome != RESULT_WRONG)
        return false;
    for (int i = 0; i < m->lanes; i++)
        if (driver->answers[i].wrong)
            *wrong += fmax(1, (double)driver->answers[i].wrong_elements);
    if (sweep->failed_checks++ == 0 && sweep->session->cluster->rank == 0)
        log_message("%s", driver->fault.text);
    driver_forget_fault(driver);
    return true;
}

static bool measure(struct sweep *sweep, struct driver *driver, struct cell *cell)
{
    const struct flags *flags = sweep->flags;
    const bool graphed = driver->measurement->collective.graph_steps;
    const int steps = graphed ? flags->graph_launches : flags->iterations;
    double step_seconds = 0;
    if (flags->warm_ups) {
        const int warm_ups = graphed ? 1 : flags->warm_ups;
        if (!driver_order(driver,
                          (struct order){.phase = PHASE_WARM_UP, .steps = (uint64_t)warm_ups}))
            return false;
        step_seconds = (driver->timed[0].window.end - driver->timed[0].window.start) / warm_ups;
    }
    const struct order timed = {
        .phase = PHASE_MEASURE, .steps = (uint64_t)steps, .seconds = steps * step_seconds};
    if (!driver_order(driver, (struct order){.phase = PHASE_POISON}) ||
        !driver_order(driver, timed))
        return false;
    take_times(sweep, driver, (double)flags->iterations * flags->fused * (graphed ? steps : 1),
               cell);
    cell->wrong = flags->checks ? 0 : NAN;
    for (int pass = 0; pass < flags->checks; pass++)
        if (!check(sweep, driver, pass, step_seconds, &cell->wrong))
            return false;
    return true;
}

enum dropin_status row_explain(const struct fault *fault)
{
    failure_set("%s", fault->text);
    if (fault->outcome == RESULT_TIMEOUT)
        return DROPIN_TIMEOUT;
    if (fault->outcome == RESULT_SKIPPED)
        return DROPIN_CANNOT;
    if (fault->failure.library == LIBRARY_NCCL)
        return DROPIN_NCCL;
    return fault->failure.library == LIBRARY_CUDA ? DROPIN_CUDA : DROPIN_INTERNAL;
}

enum dropin_status row_measure_cell(struct sweep *sweep, const struct measurement *m,
                                    struct cell *cell)
{
    struct driver driver;
    const bool good = driver_open(&driver, sweep->session, m) && measure(sweep, &driver, cell) &&
                      driver_release(&driver);
    const struct fault fault = driver.fault; /* closing may set another message */
    driver_close(&driver);
    return good ? DROPIN_OK : row_explain(&fault);
}
