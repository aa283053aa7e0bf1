#include "rank/program/rounds.h"

#include <math.h>

#include "shared/base/statistics.h"
#include "shared/base/text.h"

enum { ROUND_SAMPLES_MAX = 50 };

/* The first round decides how many samples a round has: as many as fill its time, or agree. */
static bool take_samples(const struct trial *t)
{
    const struct options *options = t->program->session->base->options;
    struct result *result = t->result;
    const double round_seconds = options->seconds_per_result / ROUNDS;
    const int count = result->rounds ? result->sample_count / result->rounds : ROUND_SAMPLES_MAX;
    const double sample_seconds =
        fmax(round_seconds / ROUND_SAMPLES_MAX, fmin(round_seconds, COMPARABLE_SECONDS));
    double taken = 0;
    for (int i = 0; i < count; i++) {
        struct sample sample;
        if (!trial_sample(t, "", sample_seconds, &sample))
            return false;
        result_add_sample(result, sample.rate, sample.seconds);
        taken += sample.seconds;
        if (result->rounds == 0 && (taken + sample.seconds / 2 > round_seconds ||
                                    result_has_settled(result, options->settle_percent)))
            break;
    }
    return true;
}

void take_round(const struct trial *t)
{
    char stage[32];
    if (t->m->dormant || !result_is_open(t->result))
        return;
    TEXT_SET(stage, "round %d of %d", t->result->rounds + 1, ROUNDS);
    trial_show_progress(t, stage);
    if (trial_open(t) && (t->result->rounds > 0 || trial_warm_up(t, "")) && take_samples(t))
        trial_end_round(t);
    t->program->changed(t->program->context);
}

void program_measure(struct program *program)
{
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < program->session->record->plan->count; i++) {
            const struct trial t = trial_of(program, i);
            if (t.result->rounds == round)
                take_round(&t);
        }
    }
    program_stop_mps(program, STOP_IN_ORDER);
}
