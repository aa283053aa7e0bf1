#include "rank/program/trial.h"

#include <math.h>
#include <stdlib.h>

#include "rank/plan/program.h"
#include "rank/program/faults.h"
#include "rank/program/overlap.h"
#include "shared/base/clock.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "shared/machine/mps_control.h"

#define PROGRESS_SECONDS 2.0
/* A shorter run may end before it is seen on the GPU, so it gets further tries. */
#define SURELY_SEEN_SECONDS 1.0
enum { WARM_UPS_MAX = 3, SAMPLE_RUNS_MAX = 200 };

struct trial trial_of(struct program *program, int index)
{
    const struct record *record = program->session->record;
    return (struct trial){
        .program = program, .m = &record->plan->items[index], .result = &record->results[index]};
}

void trial_show_progress(const struct trial *t, const char *stage)
{
    if (t->program->session->cluster->rank != 0 ||
        clock_seconds() - t->program->progress_shown < PROGRESS_SECONDS)
        return;
    char limit[16] = "";
    if (t->m->mps_thread_percentage)
        TEXT_SET(limit, " %d%%", t->m->mps_thread_percentage);
    log_message("%s: %s, %s%s, %d rank%s", stage, t->m->program->name, mode_names[t->m->mode],
                limit, t->m->lanes, text_plural(t->m->lanes));
    t->program->progress_shown = clock_seconds();
}

void program_stop_mps(struct program *program, enum stop how)
{
    session_stop(program->session, how);
    program->mps_started_for.lanes = 0;
}

/* Ends the result. A mistake in the command or in --metric would end all the others too. */
static bool give_up(const struct trial *t, struct fault fault)
{
    struct record *record = t->program->session->record;
    const bool failed = fault.outcome != RESULT_SKIPPED;
    if ((failed || fault.status == STATUS_USAGE) && t->program->session->cluster->rank == 0)
        log_message("%s", fault.text);
    result_end(t->result, &fault);
    for (int i = 0; i < record->plan->count; i++) {
        const struct measurement *other = &record->plan->items[i];
        const bool same_start = fault.phase == PHASE_START && !failed && other->mode == MODE_MPS &&
                                other->usage.devices >= t->m->usage.devices;
        if (record->results[i].status == RESULT_PENDING &&
            (fault.status == STATUS_USAGE || same_start))
            result_end(&record->results[i], &fault);
    }
    free(fault.blamed);
    program_stop_mps(t->program, failed ? STOP_AFTER_FAULT : STOP_AFTER_REFUSAL);
    return false;
}

bool trial_open(const struct trial *t)
{
    struct program *program = t->program;
    struct measurement *started = &program->mps_started_for;
    /* A daemon serves all the job's GPUs, or only the first. */
    const struct layout *all = program->session->record->plan->spread;
    if (started->lanes &&
        (t->m->mode != MODE_MPS || (started->layout == all) != (t->m->layout == all)))
        program_stop_mps(program, STOP_IN_ORDER);
    if (t->m->mode != MODE_MPS || (started->lanes && started->usage.devices >= t->m->usage.devices))
        return true;
    struct fault fault = {0};
    *started = *t->m;
    if (started->usage.devices == 1)
        started->lanes = 1;
    return session_start_mps(program->session, started, program->mps_pipes, &fault) ||
           give_up(t, fault);
}

/* NULL if a copy went wrong. */
static struct copy_reply *run(const struct trial *t, const char *folder, enum phase phase)
{
    struct record *record = t->program->session->record;
    const double start = clock_seconds();
    struct copy_reply *replies =
        copies_run(t->program, t->m,
                   (struct run_request){.folder = folder,
                                        .watched = phase == PHASE_WARM_UP,
                                        .expected_seconds = t->result->step_seconds});
    record->phase_seconds[phase] += clock_seconds() - start;
    if (!copies_failed(t->m, replies)) {
        t->result->step_seconds = 0;
        for (int i = 0; i < t->m->lanes; i++)
            if (replies[i].ending)
                t->result->step_seconds = fmax(t->result->step_seconds, replies[i].end);
        return replies;
    }
    give_up(t, copies_fault(t, replies, folder, phase));
    free(replies);
    return NULL;
}

/* Of the copies in one watched run. */
struct sightings {
    int copies, known, used, attached, listed_by_daemon;
};

static struct sightings take_sightings(const struct trial *t, const struct copy_reply *replies)
{
    struct copies_seen *seen = &t->result->copies;
    struct sightings count = {0};
    seen->held_seconds = INFINITY;
    for (const struct copy_reply *reply = replies; reply < replies + t->m->lanes; reply++) {
        const struct gpu_use *gpu = &reply->gpu;
        count.copies += reply->ending != COPY_ABSENT;
        count.known += gpu->known;
        count.used += gpu->used;
        count.attached += gpu->attached_by_daemon || gpu->attached_by_nvml;
        count.listed_by_daemon += gpu->attached_by_daemon;
        seen->gpu_bytes = gpu->bytes > seen->gpu_bytes ? gpu->bytes : seen->gpu_bytes;
        if (reply->host_bytes > seen->host_bytes)
            seen->host_bytes = reply->host_bytes;
        if (gpu->used)
            seen->held_seconds = fmin(seen->held_seconds, gpu->held_seconds);
    }
    seen->gpu_used = count.used > 0;
    seen->gpu_known = seen->gpu_used || count.known == count.copies;
    return count;
}

/* CUDA silently runs without MPS when it cannot reach the daemon, and silently joins one that it
 * finds. So a result gets a mode's name only if its copies were seen in that mode. */
static bool prove_mode(const struct trial *t, struct sightings count)
{
    const struct copies_seen *seen = &t->result->copies;
    const char *name = t->m->program->name;
    char reason[REASON_MAX];
    if (count.attached == (t->m->mode == MODE_MPS ? count.copies : 0)) {
        if (count.attached)
            t->result->mps_evidence =
                count.listed_by_daemon == count.copies ? "get_client_list" : "nvml";
        return true;
    }
    if (t->m->mode != MODE_MPS)
        TEXT_SET(reason, "%s attached to an MPS daemon although it was pointed away from any",
                 name);
    else if (seen->gpu_known && !seen->gpu_used)
        TEXT_SET(reason, "%s never touched the GPU, so it did not attach to MPS", name);
    else
        TEXT_SET(reason,
                 "%s of %s was seen to attach to MPS: a copy must use the "
                 "CUDA_MPS_PIPE_DIRECTORY that it is given, and not start a container of its own",
                 count.attached ? "not every copy" : "no copy", name);
    return give_up(t, fault_skipped(PHASE_WARM_UP, reason));
}

bool trial_warm_up(const struct trial *t, const char *folder)
{
    for (int tries = 1;; tries++) {
        struct copy_reply *replies = run(t, folder, PHASE_WARM_UP);
        if (!replies)
            return false;
        const struct sightings count = take_sightings(t, replies);
        free(replies);
        const bool missed =
            t->m->mode == MODE_MPS ? count.attached < count.copies : count.known && !count.used;
        if (!missed || tries == WARM_UPS_MAX || t->result->step_seconds > SURELY_SEEN_SECONDS)
            return prove_mode(t, count);
    }
}

/* Greater is better, and the copies' rates add up. */
static double own_rate(const struct measurement *m, int position, const struct copy_reply *reply)
{
    const int work = measurement_copy_work(m, position);
    if (!m->program->metric[0])
        return work / (reply->end - reply->start);
    return m->program->lower_is_better ? work / reply->printed : reply->printed;
}

/* Of all the copies of one run together. `overlap` is its share of the sum of their own rates. */
static double rate_of_run(const struct trial *t, const struct copy_reply *replies, double *overlap)
{
    struct timed_rate *copies = allocate((size_t)t->m->lanes, sizeof *copies);
    double work = 0, sum = 0;
    int count = 0;
    for (int i = 0; i < t->m->lanes; i++) {
        if (!replies[i].ending)
            continue;
        copies[count] = (struct timed_rate){.start = replies[i].start,
                                            .end = replies[i].end,
                                            .rate = own_rate(t->m, i, &replies[i])};
        sum += copies[count++].rate;
        work += measurement_copy_work(t->m, i);
    }
    const double rate = t->m->program->metric[0]
                            ? overlapped_rate(copies, count, t->result->copies.held_seconds)
                            : work / t->result->step_seconds;
    free(copies);
    *overlap = rate / sum;
    return rate;
}

static void record_copies(const struct trial *t, const struct copy_reply *replies, double overlap)
{
    struct copies_seen *seen = &t->result->copies;
    struct figures *figures = allocate((size_t)t->m->lanes, sizeof *figures);
    for (int i = 0; i < t->m->lanes; i++) {
        if (!replies[i].ending)
            continue;
        const double seconds = replies[i].end - replies[i].start;
        numbers_add(&seen->seconds, seconds);
        numbers_add(&seen->printed, replies[i].printed);
        figures[i] = (struct figures){.work = own_rate(t->m, i, &replies[i]) * seconds,
                                      .window.device_seconds = seconds,
                                      .device_bytes = seen->gpu_bytes};
    }
    numbers_add(&seen->overlaps, overlap);
    result_add_figures(t->result, t->m, figures, 0, false);
    free(figures);
}

static void record_other_folder(const struct trial *t, const struct copy_reply *replies)
{
    for (int i = 0; i < t->m->lanes; i++)
        if (replies[i].ending)
            numbers_add(&t->result->copies.against_seconds, replies[i].end - replies[i].start);
}

bool trial_sample(const struct trial *t, const char *folder, double seconds, struct sample *sample)
{
    double work = 0, taken = 0;
    for (int runs = 0; runs == 0 || (taken < seconds && runs < SAMPLE_RUNS_MAX); runs++) {
        struct copy_reply *replies = run(t, folder, PHASE_MEASURE);
        if (!replies)
            return false;
        double overlap = 0;
        work += rate_of_run(t, replies, &overlap) * t->result->step_seconds;
        taken += t->result->step_seconds;
        if (*folder)
            record_other_folder(t, replies);
        else
            record_copies(t, replies, overlap);
        free(replies);
    }
    t->program->session->record->timed_seconds += taken;
    *sample = (struct sample){.rate = work / taken, .seconds = taken};
    return true;
}

/* Timed runs are not watched. If the server has gone, they ran without MPS. */
static enum status check_server(const struct trial *t)
{
    const struct cluster *cluster = t->program->session->cluster;
    pid_t servers[MPS_PIDS_MAX];
    bool leads_copies = false;
    for (int i = 0; i < t->m->lanes; i++)
        leads_copies |= t->m->layout->lanes[i].node.leader == cluster->rank;
    if (leads_copies && mps_servers(t->program->mps_pipes, servers) <= 0)
        return FAIL(STATUS_FAULT, "the MPS server on %s stopped while %s was being measured",
                    cluster->host, t->m->program->name);
    return STATUS_OK;
}

bool trial_end_round(const struct trial *t)
{
    if (t->m->mode == MODE_MPS &&
        cluster_agree(t->program->session->cluster, check_server(t)) != STATUS_OK)
        return give_up(t, mps_fault(t, failure_text()));
    t->result->status = RESULT_OK;
    t->result->rounds++;
    return true;
}
