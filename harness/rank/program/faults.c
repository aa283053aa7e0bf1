#include "rank/program/faults.h"

#include <stdlib.h>

#include "rank/program/limits.h"
#include "shared/base/text.h"

static enum copy_ending worst_ending(const struct measurement *m, const struct copy_reply *replies)
{
    enum copy_ending worst = COPY_ABSENT;
    for (int i = 0; i < m->lanes; i++)
        worst = replies[i].ending > worst ? replies[i].ending : worst;
    return worst;
}

bool copies_failed(const struct measurement *m, const struct copy_reply *replies)
{
    return worst_ending(m, replies) > COPY_SUCCEEDED;
}

/* Nothing is wrong with the machine or the program, so no rank is blamed. */
static struct fault mistake_of(const struct measurement *m, int position,
                               const struct copy_reply *reply, const char *where)
{
    struct fault fault = {.outcome = RESULT_SKIPPED, .status = STATUS_USAGE};
    const char *host = m->layout->lanes[position].node.host;
    if (reply->ending == COPY_NOT_STARTED)
        TEXT_SET(fault.text, "cannot run %.300s%s on %s: %s", m->program->words, where, host,
                 reply->what);
    else
        TEXT_SET(fault.text, "%s%s: %s.%s", m->program->name, where, reply->what, reply->output);
    return fault;
}

static bool works_alone(const struct trial *t)
{
    const struct trial first = trial_of(t->program, 0);
    return first.m->lanes == 1 && first.m->mode == t->m->mode && first.result->status == RESULT_OK;
}

static struct fault new_fault(const struct measurement *m, enum phase phase, enum cause cause)
{
    return (struct fault){.outcome = RESULT_CRASHED,
                          .failure.cause = cause,
                          .phase = phase,
                          .layout = m->layout,
                          .blamed = allocate((size_t)m->lanes, sizeof(struct blamed_lane))};
}

struct fault copies_fault(const struct trial *t, const struct copy_reply *replies,
                          const char *folder, enum phase phase)
{
    const struct measurement *m = t->m;
    const enum copy_ending ending = worst_ending(m, replies);
    char why[REASON_MAX], where[256] = "", who[256];
    if (copies_were_too_many(t, ending, why))
        return fault_skipped(phase, why);
    int first = 0;
    while (replies[first].ending != ending)
        first++;
    if (m->program->against[0])
        TEXT_SET(where, " in %.200s", *folder ? folder : "the current folder");
    if (ending == COPY_NOT_STARTED || ending == COPY_BAD_METRIC)
        return mistake_of(m, first, &replies[first], where);

    struct fault fault = new_fault(m, phase, CAUSE_PROGRAM_FAILED);
    if (ending == COPY_TIMED_OUT)
        fault.outcome = RESULT_TIMEOUT;
    for (int i = first; i < m->lanes; i++) {
        if (replies[i].ending != ending)
            continue;
        struct blamed_lane *blamed = &fault.blamed[fault.count++];
        *blamed = (struct blamed_lane){.position = i, .failure = fault.failure};
        TEXT_SET(blamed->what, "%s%s %s (mode %s, %d rank%s).", m->program->name, where,
                 replies[i].what, mode_names[m->mode], m->lanes, text_plural(m->lanes));
    }
    TEXT_SET(fault.what, "%s", fault.blamed[0].what);
    lane_describe(&m->layout->lanes[first], who, sizeof who);
    TEXT_SET(fault.text, "%s: %s", who, fault.what);
    if (fault.count > 1)
        TEXT_ADD(fault.text, " %d of the copies failed.", fault.count);
    TEXT_ADD(fault.text, "%s", replies[first].output);
    if (replies[first].helper_lost)
        TEXT_ADD(fault.text, "\nNext: find out what killed or stopped the helper; sudo dmesg shows "
                             "whether the host ran out of memory.");
    else if (ending == COPY_TIMED_OUT)
        TEXT_ADD(fault.text, "\nNext: if it only needs longer, raise --timeout.");
    else if (m->mode != MODE_SINGLE && m->lanes > 1 && works_alone(t))
        TEXT_ADD(fault.text, "\nNext: one copy works, so check that copies do not need the same "
                             "file or port. " PLACEHOLDER_RANK " in an argument tells them apart.");
    return fault;
}

struct fault mps_fault(const struct trial *t, const char *what)
{
    struct fault fault = new_fault(t->m, PHASE_MEASURE, CAUSE_MPS);
    TEXT_SET(fault.text, "%s", what);
    TEXT_SET(fault.what, "%s", what);
    for (; fault.count < t->m->lanes; fault.count++)
        fault.blamed[fault.count].position = fault.count;
    return fault;
}
