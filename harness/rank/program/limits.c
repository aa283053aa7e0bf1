#include "rank/program/limits.h"

#include "shared/base/text.h"

#define LIMIT_GPU_MEMORY "gpu-memory"
#define LIMIT_HOST_MEMORY "host-memory"
#define LIMIT_TIMEOUT "timeout"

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
static bool ran_out_of_memory(const struct trial *t, enum copy_ending ending, char why[REASON_MAX])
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

bool copies_were_too_many(const struct trial *t, enum copy_ending ending, char why[REASON_MAX])
{
    if (!ran_out_of_memory(t, ending, why))
        return false;
    t->result->copies.limit = LIMIT_GPU_MEMORY;
    return true;
}
