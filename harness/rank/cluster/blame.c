#include "rank/cluster/blame.h"

#include <stdlib.h>
#include <string.h>

#include "rank/doctor/diagnosis.h"
#include "shared/base/text.h"

/* Weakest first. */
enum evidence { NONE, BUSY, SILENT, STOPPED, PEER_ERROR, LOST, WRONG, REFUSAL, ERROR, CRASH };
enum { LANES_NAMED = 4 };

static enum evidence evidence_of(const struct lane_status *lane, double longest_silence)
{
    switch (lane->state) {
    case LANE_CRASHED:
        return CRASH;
    case LANE_FAILED:
        return lane->status == STATUS_PEER    ? PEER_ERROR
               : lane->status == STATUS_FAULT ? ERROR
                                              : REFUSAL;
    case LANE_LOST:
        return LOST;
    case LANE_WORKING:
        return lane->stopped                                                   ? STOPPED
               : !lane->arrived && lane->silent_seconds >= longest_silence / 2 ? SILENT
                                                                               : BUSY;
    default:
        return lane->status == STATUS_WRONG ? WRONG : NONE;
    }
}

static void describe(const struct lane_status *lane, enum evidence evidence, const char *ending,
                     const char *where, char *out, size_t size)
{
    if (evidence == CRASH)
        text_append(out, size, "the worker crashed with signal %d (%s) in %s.", lane->signal,
                    strsignal(lane->signal), where);
    else if (evidence == LOST)
        text_append(out, size, "the worker %s in %s.", *ending ? ending : "died", where);
    else if (evidence <= STOPPED)
        text_append(out, size, "no progress for %.0f s in %s%s.", lane->silent_seconds, where,
                    evidence == STOPPED ? "; the worker's process is stopped" : "");
    else
        text_append(out, size, "%s in %s: %s.", evidence == WRONG ? "wrong result" : "error", where,
                    lane->text);
}

/* NCCL reports a dead peer or network at the sound end, while the dead one stays silent. So every
 * lane that shares a communicator with one of the fault's becomes a suspect. */
static void add_partners(const struct measurement *m, struct fault *fault, int count)
{
    bool *struck = allocate((size_t)count + 1, sizeof *struck); /* by group, from -1 */
    for (int i = 0; i < fault->count; i++)
        struck[m->grouping ? m->grouping->members[fault->positions[i]].group + 1 : 0] = true;
    fault->count = 0;
    for (int i = 0; i < count; i++)
        if (struck[m->grouping ? m->grouping->members[i].group + 1 : 0])
            fault->positions[fault->count++] = i;
    free(struck);
}

/* Returns how many nodes the fault's lanes are on. */
static int name_hosts(const struct fault *fault, char *out, size_t size)
{
    const struct lane *lanes = fault->layout->lanes;
    int count = 0;
    for (int i = 0; i < fault->count; i++) {
        const struct lane *lane = &lanes[fault->positions[i]];
        if ((i == 0 || !lanes_share_node(lane, &lanes[fault->positions[i - 1]])) &&
            count++ < LANES_NAMED)
            text_append(out, size, "%s%s", count > 1 ? ", " : "", lane->node.host);
    }
    if (count > LANES_NAMED)
        text_append(out, size, " and %d more", count - LANES_NAMED);
    return count;
}

static void advise(const struct measurement *m, const struct fault *fault, int arrived, bool shared,
                   char *out, size_t size)
{
    char hosts[512] = "";
    const int nodes = name_hosts(fault, hosts, sizeof hosts);
    if (fault->count > LANES_NAMED && !shared)
        text_append(out, size, "\nThe report lists %d more ranks.", fault->count - LANES_NAMED);
    struct findings findings = {0};
    if (cuda_code_in(out))
        diagnose_code(cuda_code_in(out), "", "", &findings);
    if (findings.count && !findings_have(&findings, "cuda-error"))
        text_append(out, size, "\nThat means: %s.\nFix: %s", findings.items->evidence,
                    findings.items->fix);
    findings_free(&findings);
    text_append(out, size, "\n");
    if (shared)
        text_append(out, size,
                    "A sound rank gets this error too when its peer fails, so any of %d ranks may "
                    "be the cause. ",
                    fault->count);
    else if (fault->outcome == RESULT_TIMEOUT && arrived > 0)
        text_append(out, size, "The other %d rank%s had arrived. ", arrived, text_plural(arrived));
    else if (fault->outcome == RESULT_TIMEOUT && fault->count > 1 && m->transport && fault->phase)
        text_append(out, size,
                    "A collective waits for all, so any one of them may be the cause; "
                    "NCCL_DEBUG=INFO shows more. ");
    bool confined = false;
    for (int i = 0; i < m->lanes; i++)
        confined |= !m->layout->lanes[i].leader_can_open;
    if (confined && m->transport == TRANSPORT_NCCL && fault->phase == PHASE_CONNECT)
        text_append(out, size,
                    "Each task is confined to its own GPU, which breaks NCCL's peer access; "
                    "the GPUs may be sound. Next: " UNCONFINE_REMEDY);
    else if (shared && nodes > 1)
        text_append(out, size, "Next: gpubench accept --tests pairs on %s, with a sound node",
                    hosts);
    else if (m->layout->backend == BACKEND_CUDA)
        text_append(out, size, "Next: gpubench doctor on %s", hosts);
    else
        text_append(out, size, "Next: check dmesg on %s", hosts);
    text_append(out, size, "%s.",
                fault->outcome == RESULT_TIMEOUT ? ", or raise --timeout if the work is just slow"
                                                 : "");
}

struct fault blame(const struct measurement *m, enum phase phase, const struct lane_status *lanes,
                   int count)
{
    double longest = 0;
    const char *ending = ""; /* only the rank that started a worker learns how it ended */
    for (int i = 0; i < count; i++) {
        if (lanes[i].state == LANE_WORKING && lanes[i].silent_seconds > longest)
            longest = lanes[i].silent_seconds;
        if (lanes[i].state == LANE_LOST && !*ending)
            ending = lanes[i].text;
    }
    enum evidence strongest = NONE;
    int arrived = 0;
    for (int i = 0; i < count; i++) {
        enum evidence evidence = evidence_of(&lanes[i], longest);
        strongest = evidence > strongest ? evidence : strongest;
        arrived += evidence == NONE;
    }

    struct fault fault = {.phase = phase, .phase_name = phase_name(phase), .layout = m->layout};
    fault.outcome = strongest == WRONG     ? RESULT_WRONG
                    : strongest == REFUSAL ? RESULT_SKIPPED
                    : strongest <= STOPPED ? RESULT_TIMEOUT
                                           : RESULT_CRASHED;
    fault.positions = allocate((size_t)count, sizeof *fault.positions);
    char label[96], where[192], who[256];
    measurement_label(m, label, sizeof label);
    TEXT_SET(where, "%s (%s), mode %s", label, fault.phase_name, mode_names[m->mode]);
    for (int i = 0; i < count; i++) {
        if (evidence_of(&lanes[i], longest) != strongest)
            continue;
        if (fault.count == 0)
            fault.cause = strongest == CRASH || strongest == LOST ? STATUS_OK : lanes[i].status;
        fault.positions[fault.count++] = i;
        if (fault.count > LANES_NAMED || (strongest == REFUSAL && fault.count > 1))
            continue;
        lane_describe(&m->layout->lanes[i], who, sizeof who);
        TEXT_ADD(fault.text, "%s%s: ", fault.count > 1 ? "\n" : "", who);
        if (strongest == REFUSAL)
            TEXT_ADD(fault.text, "%s", lanes[i].text);
        else
            describe(&lanes[i], strongest, lanes[i].text[0] ? lanes[i].text : ending, where,
                     fault.text, sizeof fault.text);
    }
    const bool spreads = strongest == PEER_ERROR && m->transport == TRANSPORT_NCCL;
    if (spreads)
        add_partners(m, &fault, count);
    if (strongest != REFUSAL)
        advise(m, &fault, arrived, spreads && fault.count > 1, fault.text, sizeof fault.text);
    return fault;
}
