#include "rank/cluster/measure.h"

#include <stdlib.h>
#include <string.h>

#include "rank/cluster/round.h"
#include "shared/base/clock.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

#define PROGRESS_SECONDS 2.0
enum { HANGS_TOLERATED = 2 };

struct progress {
    double start, said;
    int rounds;
};

/* Every hang costs a whole --timeout, so a lane that keeps hanging is left out. A hang in a
 * collective counts only against collectives. */
struct hangs {
    int (*in_a_row)[2]; /* by position, and whether it was in a collective */
    int count;
};

static void show_progress(struct progress *progress, const struct record *record,
                          const struct measurement *m)
{
    const double now = clock_seconds();
    if (progress->rounds++ > 0 && now - progress->said < PROGRESS_SECONDS)
        return;
    int left = 0, done = 0;
    for (int i = 0; i < record->plan->count; i++) {
        left += result_is_open(&record->results[i]) ? ROUNDS - record->results[i].rounds : 0;
        done += record->results[i].rounds;
    }
    /* Until there is some history, go by the time asked for and a usual overhead. */
    const double assumed = 5,
                 usual = 1.4 * record->plan->options->seconds_per_result / ROUNDS + 0.02;
    double seconds = left * (now - progress->start + assumed * usual) / (done + assumed);
    char label[96];
    measurement_label(m, label, sizeof label);
    log_message("%2d%%, about %.0f %s left: %s, %s, %d rank%s",
                100 * done / (done + (left ? left : 1)),
                seconds < 180 ? seconds + 0.5 : seconds / 60, seconds < 180 ? "s" : "min", label,
                mode_names[m->mode], m->lanes, text_plural(m->lanes));
    progress->said = now;
}

static bool given_up(const struct hangs *hangs, const struct measurement *m, struct fault *fault)
{
    for (int i = 0; i < m->lanes; i++) {
        if (hangs->in_a_row[i][0] < HANGS_TOLERATED &&
            (!m->transport || hangs->in_a_row[i][1] < HANGS_TOLERATED))
            continue;
        char who[256];
        lane_describe(&m->layout->lanes[i], who, sizeof who);
        *fault = fault_skipped(PHASE_MEASURE, who);
        TEXT_ADD(fault->text, " keeps hanging: leave it out with --devices");
        return true;
    }
    return false;
}

static void note_hangs(struct hangs *hangs, const struct measurement *m, const struct fault *fault)
{
    if (!fault) {
        for (int i = 0; i < m->lanes; i++)
            hangs->in_a_row[i][0] = hangs->in_a_row[i][m->transport != 0] = 0;
    } else if (fault->outcome == RESULT_TIMEOUT) {
        bool collective = m->transport && fault->phase >= PHASE_CONNECT;
        for (int i = 0; i < fault->count; i++)
            hangs->in_a_row[fault->blamed[i].position][collective]++;
    }
}

/* A lane may not hang in the next mode, so each gets one more chance there. */
static void forgive(struct hangs *hangs)
{
    for (int i = 0; i < hangs->count; i++)
        for (int kind = 0; kind < 2; kind++)
            if (hangs->in_a_row[i][kind] >= HANGS_TOLERATED)
                hangs->in_a_row[i][kind] = HANGS_TOLERATED - 1;
}

/* An operation is tuned once, on an idle device, so that all modes and rank counts run the same. */
static int earlier_choice(const struct record *record, const struct measurement *m)
{
    const struct task task = measurement_task(m, 0);
    if (!workload_at(m->workload)->one_kernel || task.spilled)
        return 0;
    for (int i = 0; i < record->plan->count; i++) {
        const struct task other = measurement_task(&record->plan->items[i], 0);
        if (record->results[i].rounds > 0 && !other.spilled && other.workload == task.workload &&
            other.dtype == task.dtype &&
            memcmp(&other.extent, &task.extent, sizeof task.extent) == 0)
            return record->results[i].choice;
    }
    return -1;
}

/* If the workers could not start in their mode, they cannot with more ranks either. */
static void skip_alike(struct record *record, const struct measurement *m,
                       const struct fault *fault)
{

    for (int i = 0; i < record->plan->count; i++) {
        const struct measurement *other = &record->plan->items[i];
        if (record->results[i].status == RESULT_PENDING && other->lanes >= m->lanes &&
            measurements_share_workers(m, other))
            result_end(&record->results[i], fault);
    }
}

static void take_fault(struct session *session, struct hangs *hangs, const struct measurement *m,
                       struct result *result, struct fault *fault)
{
    /* MPS that worked in an earlier round and now refuses has broken. */
    if (fault->outcome == RESULT_SKIPPED && fault->count && result->rounds > 0)
        fault->outcome = RESULT_CRASHED;
    if (fault->outcome != RESULT_SKIPPED && session->cluster->rank == 0)
        log_message("%s", fault->text);
    note_hangs(hangs, m, fault);
    result_end(result, fault);
    if (fault->outcome == RESULT_SKIPPED && fault->phase == PHASE_START)
        skip_alike(session->record, m, fault);
}

static void take_round(struct session *session, struct hangs *hangs, const struct measurement *m,
                       struct result *result)
{
    struct fault fault = {0};
    if (given_up(hangs, m, &fault)) {
        result_end(result, &fault);
        return;
    }
    if (result->rounds == 0)
        result->choice = earlier_choice(session->record, m);
    struct driver driver;
    if (round_take(&driver, session, m, result))
        note_hangs(hangs, m, NULL);
    else
        take_fault(session, hangs, m, result, &driver.fault);
    driver_close(&driver);
}

void measure_plan(struct session *session, void (*changed)(void *context), void *context)
{
    const struct plan *plan = session->record->plan;
    struct progress progress = {.start = clock_seconds()};
    struct hangs hangs = {.count = plan->spread->count + plan->packed->count};
    hangs.in_a_row = allocate((size_t)hangs.count, sizeof *hangs.in_a_row);

    for (int first = 0, end = 0; first < plan->count; first = end) {
        while (end < plan->count &&
               measurements_share_workers(&plan->items[first], &plan->items[end]))
            end++;
        for (int taken = 0; taken < ROUNDS * (end - first); taken++) {
            const int i = first + taken % (end - first);
            if (!result_is_open(&session->record->results[i]))
                continue;
            if (session->cluster->rank == 0)
                show_progress(&progress, session->record, &plan->items[i]);
            do /* a grouping's communicators do not last until a later round */
                take_round(session, &hangs, &plan->items[i], &session->record->results[i]);
            while (plan->items[i].grouping && result_is_open(&session->record->results[i]));
            changed(context);
        }
        const double start = clock_seconds();
        session_stop(session, STOP_IN_ORDER);
        session->record->phase_seconds[PHASE_SHUTDOWN] += clock_seconds() - start;
        forgive(&hangs);
    }
    free(hangs.in_a_row);
}
