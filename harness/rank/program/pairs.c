/* --against: the command here and in another folder, by turns. Two runs that follow each other meet
 * the same machine, so its slow periods cancel in their ratio. */
#include "pure/judge/regression/pairs.h"

#include <stdlib.h>

#include "rank/program/trial.h"
#include "shared/base/clock.h"
#include "shared/base/text.h"

enum {
    PAIRS_LEAST = 12, /* unless it is clear: the fewest that can outvote one disturbed pair */
    PAIRS_MAX = 2000,
};

/* Rank 0's answer, since only it looks at its clock or throws the dice. */
static bool as_rank_0_says(const struct trial *t, bool own)
{
    const struct cluster *cluster = t->program->session->cluster;
    return cluster_combine(cluster, cluster->rank == 0 && own, clock_seconds());
}

static bool take_pair(const struct trial *t, unsigned *seed)
{
    const char *const folders[] = {"", t->m->program->against};
    struct sample samples[2];
    const int first = as_rank_0_says(t, rand_r(seed) > RAND_MAX / 2);
    if (!trial_sample(t, folders[first], 0, &samples[first]) ||
        !trial_sample(t, folders[!first], 0, &samples[!first]))
        return false;
    result_add_sample(t->result, samples[0].rate, samples[0].seconds);
    numbers_add(&t->result->copies.against, samples[1].rate);
    return true;
}

static void take_pairs(const struct trial *t, int comparisons)
{
    const struct options *options = t->program->session->base->options;
    const double start = clock_seconds();
    unsigned seed = (unsigned)(uint64_t)(start * 1e6);
    struct result *result = t->result;
    if (!trial_open(t) || !trial_warm_up(t, t->m->program->against))
        return;
    result->copies = (struct copies_seen){0}; /* the report is about the current folder */
    if (!trial_warm_up(t, ""))
        return;
    for (bool done = false; !done;) {
        char stage[32];
        TEXT_SET(stage, "pair %d", result->sample_count + 1);
        trial_show_progress(t, stage);
        if (!take_pair(t, &seed))
            return;
        const struct change change = pairs_change(result->samples, result->copies.against.values,
                                                  result->sample_count, comparisons);
        const bool late = as_rank_0_says(t, clock_seconds() - start > options->seconds_per_result);
        done = pairs_are_clear(change, &options->compare) || result->sample_count == PAIRS_MAX ||
               (late && result->sample_count >= PAIRS_LEAST);
    }
    trial_end_round(t);
}

void program_measure_pairs(struct program *program)
{
    const struct record *record = program->session->record;
    int comparisons = 0;
    for (int i = 0; i < record->plan->count; i++)
        comparisons += result_is_open(&record->results[i]);
    for (int i = 0; i < record->plan->count; i++) {
        const struct trial t = trial_of(program, i);
        if (result_is_open(t.result))
            take_pairs(&t, comparisons);
        program->changed(program->context);
    }
    program_stop_mps(program, STOP_IN_ORDER);
}
