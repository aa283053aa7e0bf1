#include "rank/cluster/blame.h"

#include <stdlib.h>
#include <string.h>

#include "shared/base/name_list.h"
#include "shared/base/text.h"
#include "shared/machine/system.h"

/* Weakest first. */
enum evidence { NONE, BUSY, SILENT, STOPPED, PEER_ERROR, LOST, WRONG, REFUSAL, ERROR, CRASH };

enum { LANES_NAMED = 4 };

static enum evidence evidence_of(const struct lane_status *lane, double longest_silence)
{
    switch (lane->state) {
    case LANE_CRASHED:
        return CRASH;
    case LANE_FAILED:
        if (lane->status == STATUS_PEER)
            return PEER_ERROR;
        return lane->status == STATUS_FAULT ? ERROR : REFUSAL;
    case LANE_LOST:
        return LOST;
    case LANE_WORKING:
        if (lane->stopped)
            return STOPPED;
        return !lane->arrived && lane->silent_seconds >= longest_silence / 2 ? SILENT : BUSY;
    default:
        return lane->status == STATUS_WRONG ? WRONG : NONE;
    }
}

static enum result_status outcome_of(enum evidence evidence)
{
    if (evidence == WRONG)
        return RESULT_WRONG;
    if (evidence == REFUSAL)
        return RESULT_SKIPPED;
    return evidence <= STOPPED ? RESULT_TIMEOUT : RESULT_CRASHED;
}

static struct failure failure_of(const struct lane_status *lane, enum evidence evidence)
{
    if (evidence <= STOPPED)
        return (struct failure){.cause = evidence == STOPPED ? CAUSE_SIGNALLED : CAUSE_HANG};
    if (evidence == WRONG && !lane->failure.cause)
        return (struct failure){.cause = CAUSE_WRONG_RESULT};
    if (evidence == LOST && lane->ending.failure.cause)
        return lane->ending.failure;
    if (evidence == CRASH || evidence == LOST || !lane->failure.cause)
        return (struct failure){.cause = CAUSE_CRASH};
    return lane->failure;
}

/* `where` is the work and its phase. */
static void describe(const struct lane_status *lane, enum evidence evidence, const char *where,
                     char *out, size_t size)
{
    if (evidence == REFUSAL)
        text_format(out, size, "%s", lane->text);
    else if (evidence == CRASH)
        text_format(out, size, "the worker crashed with signal %d (%s) in %s.", lane->signal,
                    strsignal(lane->signal), where);
    else if (evidence == LOST)
        text_format(out, size, "the worker %s in %s.",
                    *lane->ending.text ? lane->ending.text : "died", where);
    else if (evidence <= STOPPED)
        text_format(out, size, "no progress for %.0f s in %s%s.", lane->silent_seconds, where,
                    evidence == STOPPED ? "; the worker's process is stopped" : "");
    else
        text_format(out, size, "%s in %s: %s.", evidence == WRONG ? "wrong result" : "error", where,
                    lane->text);
}

/* NCCL reports a dead peer or network at the sound end, while the dead one stays silent. So every
 * lane that shares a communicator with a blamed one becomes a suspect. */
static void add_partners(const struct measurement *m, struct fault *fault, int count)
{
    bool *failed = allocate((size_t)count + 1, sizeof *failed); /* by group, from -1 */
    struct blamed_lane *all = allocate((size_t)count, sizeof *all);
    for (int i = 0; i < fault->count; i++) {
        const int position = fault->blamed[i].position;
        failed[measurement_member(m, position).group + 1] = true;
        all[position] = fault->blamed[i];
    }
    fault->count = 0;
    for (int i = 0; i < count; i++) {
        all[i].position = i;
        if (failed[measurement_member(m, i).group + 1])
            fault->blamed[fault->count++] = all[i];
    }
    free(all);
    free(failed);
}

/* Returns how many nodes the blamed lanes are on. */
static int name_hosts(const struct fault *fault, char *out, size_t size)
{
    const struct lane *previous = NULL;
    struct name_list hosts = {.out = out, .size = size, .most = LANES_NAMED};
    for (int i = 0; i < fault->count; i++) {
        const struct lane *lane = &fault->layout->lanes[fault->blamed[i].position];
        if (previous && lanes_share_node(lane, previous))
            continue;
        previous = lane;
        name_list_add(&hosts, "%s", lane->node.host);
    }
    return name_list_end(&hosts);
}

static void explain_cuda_code(struct fault *fault)
{
    if (fault->failure.library != LIBRARY_CUDA || fault->failure.cause == CAUSE_CUDA_ERROR)
        return;
    TEXT_ADD(fault->text, "\nThat means: %s (CUDA error %d).",
             failure_advice(fault->failure, false).meaning, fault->failure.code);
}

/* With `suspects`, the blamed lanes include partners of those that failed. */
static void say_how_sure(const struct measurement *m, struct fault *fault, int arrived,
                         bool suspects)
{
    const bool hung = fault->outcome == RESULT_TIMEOUT;
    if (suspects)
        TEXT_ADD(fault->text,
                 "A sound rank gets this error too when its peer fails, so any of %d ranks may be "
                 "the cause. ",
                 fault->count);
    else if (hung && arrived == 1)
        TEXT_ADD(fault->text, "The other rank had arrived. ");
    else if (hung && arrived > 1)
        TEXT_ADD(fault->text, "The other %d ranks had arrived. ", arrived);
    else if (hung && fault->count > 1 && m->transport && fault->phase != PHASE_START)
        TEXT_ADD(fault->text, "A collective waits for all, so any one of them may be the cause%s. ",
                 transport_is_nccl(m->transport) ? "; NCCL_DEBUG=INFO shows more" : "");
}

static void say_next_step(const struct measurement *m, struct fault *fault, bool suspects)
{
    char hosts[512] = "";
    const int nodes = name_hosts(fault, hosts, sizeof hosts);
    const struct advice advice = failure_advice(fault->failure, system_in_container());
    /* One rank's bad data reaches all the others in a collective. */
    const bool may_be_a_peer = suspects || (fault->outcome == RESULT_WRONG && m->transport);
    if (fault->failure.cause == CAUSE_CONFINED_TASKS)
        TEXT_ADD(fault->text,
                 "Each task is confined to its own GPU, which breaks NCCL's peer access; the GPUs "
                 "may be sound. Next: %s.",
                 advice.next_step);
    else if (fault->failure.cause == CAUSE_BLEW_UP || fault->failure.cause == CAUSE_SIGNALLED)
        TEXT_ADD(fault->text, "This does not show a hardware fault: %s. Next: %s.", advice.meaning,
                 advice.next_step);
    else if (may_be_a_peer && nodes > 1)
        TEXT_ADD(fault->text, "Next: gpubench accept --tests pairs on %s, with a sound node.",
                 hosts);
    else if (workload_at(m->workload)->unproven && fault->phase != PHASE_START)
        TEXT_ADD(fault->text,
                 "This may be a fault of gpubench's own kernel. Next: gpubench accept on %s, which "
                 "tests the GPU without it.",
                 hosts);
    else if (m->layout->backend == BACKEND_CUDA)
        TEXT_ADD(fault->text, "Next, on %s: %s%s", hosts, advice.on_host ? ON_HOST_PREFIX : "",
                 advice.next_step);
    else /* the table's steps are for GPUs */
        TEXT_ADD(fault->text, "Next: check dmesg on %s%s.", hosts,
                 fault->outcome == RESULT_TIMEOUT ? ", or raise --timeout if the work is just slow"
                                                  : "");
}

/* NCCL cannot connect tasks that see only their own GPUs. Whatever it then does is the job's fault.
 */
static void excuse_confined_tasks(const struct measurement *m, struct fault *fault)
{
    bool confined = false;
    for (int i = 0; i < m->lanes; i++)
        confined |= !m->layout->lanes[i].leader_can_open;
    if (!confined || m->transport != TRANSPORT_NCCL || fault->phase != PHASE_CONNECT)
        return;
    fault->failure.cause = CAUSE_CONFINED_TASKS;
    for (int i = 0; i < fault->count; i++)
        fault->blamed[i].failure.cause = CAUSE_CONFINED_TASKS;
}

/* A line for each of the first lanes. */
static void name_lanes(struct fault *fault, int most)
{
    for (int i = 0; i < fault->count && i < most; i++) {
        char who[256];
        lane_describe(&fault->layout->lanes[fault->blamed[i].position], who, sizeof who);
        TEXT_ADD(fault->text, "%s%s: %s", i ? "\n" : "", who, fault->blamed[i].what);
    }
}

/* A report keeps the phase's own name, but without NCCL that name would mislead a reader. */
static const char *phase_for_people(const struct measurement *m, enum phase phase)
{
    if (phase != PHASE_CONNECT || transport_is_nccl(m->transport))
        return phase_name(phase);
    return m->transport ? "connect" : "the first operation";
}

/* Only the rank that started a worker learns how it ended, and in mode single that worker has all
 * the lanes of its node. Gives the lane that knows, or else the lost lane itself. */
static const struct lane_status *witness(const struct measurement *m,
                                         const struct lane_status *lanes, int count, int lost)
{
    const struct lane *places = m->layout->lanes;
    for (int i = 0; m->mode == MODE_SINGLE && i < count; i++)
        if (*lanes[i].ending.text && lanes_share_node(&places[i], &places[lost]))
            return &lanes[i];
    return &lanes[lost];
}

struct fault blame(const struct measurement *m, enum phase phase, const struct lane_status *lanes,
                   int count)
{
    double longest = 0;
    for (int i = 0; i < count; i++)
        if (lanes[i].state == LANE_WORKING && lanes[i].silent_seconds > longest)
            longest = lanes[i].silent_seconds;
    enum evidence strongest = NONE;
    int arrived = 0;
    for (int i = 0; i < count; i++) {
        const enum evidence evidence = evidence_of(&lanes[i], longest);
        strongest = evidence > strongest ? evidence : strongest;
        arrived += evidence == NONE;
    }

    struct fault fault = {.outcome = outcome_of(strongest), .phase = phase, .layout = m->layout};
    fault.blamed = allocate((size_t)count, sizeof *fault.blamed);
    char label[96], where[192];
    measurement_label(m, label, sizeof label);
    TEXT_SET(where, "%s (%s), mode %s", label, phase_for_people(m, phase), mode_names[m->mode]);
    for (int i = 0; i < count; i++) {
        if (evidence_of(&lanes[i], longest) != strongest)
            continue;
        struct blamed_lane *blamed = &fault.blamed[fault.count++];
        const struct lane_status *told =
            strongest == LOST ? witness(m, lanes, count, i) : &lanes[i];
        blamed->position = i;
        blamed->failure = failure_of(told, strongest);
        describe(told, strongest, where, blamed->what, sizeof blamed->what);
    }
    if (strongest != CRASH && strongest != LOST)
        fault.status = lanes[fault.blamed[0].position].status;
    fault.failure = fault.blamed[0].failure;
    TEXT_SET(fault.what, "%s", fault.blamed[0].what);
    name_lanes(&fault, strongest == REFUSAL ? 1 : LANES_NAMED);
    if (strongest == REFUSAL)
        return fault;

    const bool spreads = strongest == PEER_ERROR &&
                         (m->transport == TRANSPORT_NCCL || m->transport == TRANSPORT_TCP);
    if (spreads)
        add_partners(m, &fault, count);
    const bool suspects = spreads && fault.count > 1;
    if (fault.count > LANES_NAMED && !suspects)
        TEXT_ADD(fault.text, "\nThe report lists %d more ranks.", fault.count - LANES_NAMED);
    explain_cuda_code(&fault);
    excuse_confined_tasks(m, &fault);
    TEXT_ADD(fault.text, "\n");
    say_how_sure(m, &fault, arrived, suspects);
    say_next_step(m, &fault, suspects);
    return fault;
}
