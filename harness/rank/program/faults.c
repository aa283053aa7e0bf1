#include "rank/program/faults.h"

#include <math.h>
#include <stdlib.h>

#include "rank/plan/program.h"
#include "shared/base/text.h"

#define LIMIT_GPU_MEMORY "gpu-memory"
#define LIMIT_HOST_MEMORY "host-memory"
#define LIMIT_TIMEOUT "timeout"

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

/* The measured result with the most ranks on a GPU, of those with fewer than this one. Its result
 * is NULL if there is none. */
static struct trial nearest_below(const struct trial *t, bool same_mode)
{
    struct trial nearest = {0};
    for (int i = 0; i < t->program->session->record->plan->count; i++) {
        const struct trial other = trial_of(t->program, i);
        const int sharers = other.m->usage.most_on_device;
        if (other.result->status != RESULT_OK || sharers >= t->m->usage.most_on_device ||
            other.m->streams != t->m->streams || other.m->mode == MODE_SINGLE ||
            (same_mode && sharers > 1 && other.m->mode != t->m->mode))
            continue;
        if (!nearest.result || sharers > nearest.m->usage.most_on_device)
            nearest = other;
    }
    return nearest;
}

/* False, with the reason, if the copies that share a GPU need more than it has. */
static bool fit_gpu(const struct trial *t, char why[REASON_MAX])
{
    const struct trial fewer = nearest_below(t, false);
    const uint64_t each = fewer.result ? fewer.result->copies.gpu_bytes : 0;
    const uint64_t room = t->m->layout->lanes[0].place.gpu.free_bytes;
    const int sharers = t->m->usage.most_on_device;
    if (!room || each * (uint64_t)sharers <= room)
        return true;
    text_format(why, REASON_MAX,
                "%d copies do not fit on one GPU: each takes %s of its memory, and %s is free",
                sharers, format_bytes(each).text, format_bytes(room).text);
    return false;
}

static bool fit_host(const struct trial *t, char why[REASON_MAX])
{
    const struct trial fewer = nearest_below(t, false);
    const struct lane *first = t->m->layout->lanes;
    const uint64_t each = fewer.result ? fewer.result->copies.host_bytes : 0;
    if (!first->node.free_bytes || each * (uint64_t)t->m->lanes <= first->node.free_bytes)
        return true;
    text_format(why, REASON_MAX,
                "%d copies do not fit in the host's memory: each takes %s, and %s is free",
                t->m->lanes, format_bytes(each).text, format_bytes(first->node.free_bytes).text);
    return false;
}

/* At worst, copies take turns. */
static bool fit_timeout(const struct trial *t, char why[REASON_MAX])
{
    const struct trial fewer = nearest_below(t, true);
    const double timeout = t->program->session->base->options->timeout_seconds;
    if (!fewer.result)
        return true;
    const double seconds = numbers_largest(fewer.result->copies.seconds) *
                           t->m->usage.most_on_device / fewer.m->usage.most_on_device;
    if (seconds <= timeout)
        return true;
    text_format(why, REASON_MAX,
                "with %d copies on one GPU, a run could take %.3g s, and --timeout is %g: raise it",
                t->m->usage.most_on_device, seconds, timeout);
    return false;
}

bool skip_if_too_many(const struct trial *t)
{
    char why[REASON_MAX];
    if (!fit_gpu(t, why))
        t->result->copies.limit = LIMIT_GPU_MEMORY;
    else if (!fit_host(t, why))
        t->result->copies.limit = LIMIT_HOST_MEMORY;
    else if (!fit_timeout(t, why))
        t->result->copies.limit = LIMIT_TIMEOUT;
    else
        return false;
    const struct fault fault = fault_skipped(PHASE_PREPARE, why);
    result_end(t->result, &fault);
    return true;
}

/* A program need not say why it failed. With --against, it must work on both sides. */
static bool were_too_many(const struct trial *t, enum copy_ending ending, char why[REASON_MAX])
{
    const struct measurement *m = t->m;
    if (m->layout->backend != BACKEND_CUDA || m->usage.most_on_device == 1 ||
        m->program->against[0])
        return false;
    if (ending != COPY_OUT_OF_MEMORY)
        return ending == COPY_FAILED && m->mode != MODE_SINGLE && !fit_gpu(t, why);
    text_format(why, REASON_MAX,
                m->mode == MODE_SINGLE
                    ? "the work of %d copies does not fit on one GPU: %s ran out of memory"
                    : "%d copies do not fit on one GPU: %s ran out of memory",
                m->usage.most_on_device, m->program->name);
    if (m->mode == MODE_MPS && t->program->session->base->options->mps_memory_bytes)
        text_append(why, REASON_MAX, ", or reached its --mps-memory-limit");
    return true;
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
    if (were_too_many(t, ending, why)) {
        t->result->copies.limit = LIMIT_GPU_MEMORY;
        return fault_skipped(phase, why);
    }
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
    if (ending == COPY_TIMED_OUT)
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
