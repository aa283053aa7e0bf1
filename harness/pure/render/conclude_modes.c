/* Which mode to use, whether MPS helps, and with which setting. */
#include <math.h>

#include "pure/render/conclusions.h"
#include "pure/report/describe.h"
#include "pure/report/differences.h"
#include "pure/report/families.h"
#include "shared/base/text.h"

/* The answers differ between these two, so each gets its own. */
enum situation { OWN_DEVICES, SHARED_GPUS, SITUATIONS };

/* The alternatives to mode multi are numbered: MPS by its thread percentage, with 0 for no limit,
 * and then mode single. */
enum { SINGLE = 101, ALTERNATIVES };

/* How an alternative compares with multi. */
struct tally {
    int count, kinds[DIFFERENCE_KINDS];
    double log_sum;                /* of the ratios that were beyond the noise */
    const struct row *gain, *loss; /* the largest of each; NULL if there is none */
    double gain_ratio, loss_ratio;
};

static enum situation situation_of(const struct view *view, const struct row *row)
{
    return view->on_gpu && row->ranks > row->devices ? SHARED_GPUS : OWN_DEVICES;
}

static const char *situation_text(const struct view *view, enum situation situation, int most_ranks)
{
    if (most_ranks == 1)
        return "With one rank";
    if (!view->on_gpu)
        return "On the CPU";
    return situation == SHARED_GPUS ? "When ranks share a GPU" : "With a GPU for each rank";
}

static int alternative_of(const struct row *row)
{
    if (!row_in_mode(row, "mps"))
        return SINGLE;
    return (int)fmin(100, fmax(0, row->mps_percentage));
}

static void tally_add(struct tally *tally, const struct row *row)
{
    const struct difference difference = row_difference(row, row->by_mode);
    tally->count++;
    tally->kinds[difference.kind]++;
    if (difference.kind == DIFFERENCE_FASTER || difference.kind == DIFFERENCE_SLOWER)
        tally->log_sum += log(difference.ratio);
    if (difference.kind == DIFFERENCE_FASTER &&
        (!tally->gain || difference.ratio > tally->gain_ratio)) {
        tally->gain = row;
        tally->gain_ratio = difference.ratio;
    }
    if (difference.kind == DIFFERENCE_SLOWER &&
        (!tally->loss || difference.ratio < tally->loss_ratio)) {
        tally->loss = row;
        tally->loss_ratio = difference.ratio;
    }
}

static int unclear_in(const struct tally *tally)
{
    return tally->kinds[DIFFERENCE_TOO_NOISY] + tally->kinds[DIFFERENCE_TOO_SHORT];
}

/* A ratio within the noise counts as no gain. */
static double mean_log_gain(const struct tally *tally)
{
    return tally->log_sum / tally->count;
}

/* The alternatives in one situation. */
struct ranking {
    struct tally each[ALTERNATIVES], all;
    int most_ranks;
    const struct tally *winner; /* faster somewhere and slower nowhere; NULL if none is */
};

static void rank_alternatives(const struct view *view, enum situation situation, bool only_mps,
                              struct ranking *ranking)
{
    *ranking = (struct ranking){0};
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        if (!row->by_mode.base || situation_of(view, row) != situation ||
            (only_mps && alternative_of(row) == SINGLE))
            continue;
        tally_add(&ranking->each[alternative_of(row)], row);
        tally_add(&ranking->all, row);
        if (row->ranks > ranking->most_ranks)
            ranking->most_ranks = row->ranks;
    }
    for (const struct tally *alternative = ranking->each;
         alternative < ranking->each + ALTERNATIVES; alternative++)
        if (alternative->gain && !alternative->loss &&
            (!ranking->winner || mean_log_gain(alternative) > mean_log_gain(ranking->winner)))
            ranking->winner = alternative;
}

/* "55% slower for vecadd 1 GiB on 4 ranks". */
static struct description describe_case(const struct row *row, double ratio)
{
    struct description out;
    TEXT_SET(out.text, "%s for %s on %d rank%s", describe_ratio(ratio).text, row->label, row->ranks,
             text_plural(row->ranks));
    return out;
}

static const char *why_unclear(const struct tally *tally)
{
    return tally->kinds[DIFFERENCE_TOO_SHORT] ? "the run was too short"
                                              : "the machine was too noisy";
}

static void add_unclear_count(const struct tally *tally, char *text)
{
    if (unclear_in(tally))
        text_append(text, SENTENCE_MAX, " In %d of %d comparisons %s to tell.", unclear_in(tally),
                    tally->count, why_unclear(tally));
}

/* Where nothing was faster or slower, and something was unclear. */
static void add_no_answer(const struct tally *tally, const char *finding, const char *question,
                          char *text)
{
    if (tally->kinds[DIFFERENCE_NONE] > unclear_in(tally)) {
        text_append(text, SENTENCE_MAX, "%s in %d of %d comparisons. In the rest %s to tell.",
                    finding, tally->kinds[DIFFERENCE_NONE], tally->count, why_unclear(tally));
        return;
    }
    text_append(text, SENTENCE_MAX, "%s to tell %s.", why_unclear(tally), question);
}

static void add_winner(const struct ranking *ranking, char *text)
{
    const struct tally *winner = ranking->winner;
    text_append(text, SENTENCE_MAX, "use %s. ", winner->gain->mode);
    if (winner->gain->mps_percentage)
        text_append(text, SENTENCE_MAX, "With %d%% of the threads it",
                    winner->gain->mps_percentage);
    else
        text_append(text, SENTENCE_MAX, "It");
    text_append(text, SENTENCE_MAX, " beats multi in %d of %d comparison%s, and is %s.",
                winner->kinds[DIFFERENCE_FASTER], winner->count, text_plural(winner->count),
                describe_case(winner->gain, winner->gain_ratio).text);
    /* A program may be unable to use single, or MPS, so say if the other one is as good. */
    const struct tally *single = &ranking->each[SINGLE];
    for (const struct tally *other = ranking->each; other < ranking->each + ALTERNATIVES; other++) {
        const bool other_mode = (other == single) != (winner == single);
        if (other_mode && other->gain && !other->loss &&
            mean_log_gain(winner) - mean_log_gain(other) < log1p(SMALLEST_DIFFERENCE)) {
            text_append(text, SENTENCE_MAX, " Mode %s does as well.", other->gain->mode);
            break;
        }
    }
    add_unclear_count(winner, text);
}

static void add_mode_answer(const struct ranking *ranking, char *text)
{
    const struct tally *all = &ranking->all;
    if (ranking->winner) {
        add_winner(ranking, text);
    } else if (all->gain) {
        const struct tally *mixed = &ranking->each[alternative_of(all->gain)];
        const char *mode = all->gain->mode;
        text_append(text, SENTENCE_MAX, "use %s for most work. Against multi, %s is %s, but %s.",
                    mean_log_gain(mixed) > 0 ? mode : "multi", describe_mode(all->gain).text,
                    describe_case(all->gain, all->gain_ratio).text,
                    describe_case(mixed->loss, mixed->loss_ratio).text);
        add_unclear_count(all, text);
    } else if (all->loss) {
        text_append(text, SENTENCE_MAX, "use multi. No mode was clearly faster, and %s is %s.",
                    describe_mode(all->loss).text, describe_case(all->loss, all->loss_ratio).text);
        add_unclear_count(all, text);
    } else if (unclear_in(all)) {
        add_no_answer(all, "use multi: nothing beat it", "which mode is fastest", text);
    } else {
        text_append(text, SENTENCE_MAX, "the mode makes no difference, so stay with multi.");
    }
}

static void add_mps_answer(const struct ranking *ranking, char *text)
{
    const struct tally *all = &ranking->all;
    const struct tally *best = all->gain ? &ranking->each[alternative_of(all->gain)] : NULL;
    if (best && best->loss && ranking->winner)
        best = ranking->winner;
    if (best) {
        text_append(text, SENTENCE_MAX, "MPS helps%s: it is %s", best->loss ? " some work" : "",
                    describe_case(best->gain, best->gain_ratio).text);
        if (best->loss)
            text_append(text, SENTENCE_MAX, ", but %s",
                        describe_case(best->loss, best->loss_ratio).text);
        if (alternative_of(best->gain))
            text_append(text, SENTENCE_MAX, ", with --mps-thread-percentage %d.",
                        alternative_of(best->gain));
        else
            text_append(text, SENTENCE_MAX, ", with no thread limit.");
        add_unclear_count(best, text);
        if (ranking->each[0].count == all->count)
            text_append(text, SENTENCE_MAX,
                        " To try limits, add --mps-thread-percentage 25,50,100.");
    } else if (unclear_in(all) && !all->loss) {
        add_no_answer(all, "MPS did not help", "whether MPS helps", text);
    } else if (all->loss) {
        text_append(text, SENTENCE_MAX, "MPS %s, and %s is %s.",
                    unclear_in(all) ? "showed no clear gain" : "does not help",
                    describe_mode(all->loss).text, describe_case(all->loss, all->loss_ratio).text);
        add_unclear_count(all, text);
    } else {
        text_append(text, SENTENCE_MAX, "MPS makes no difference.");
    }
}

/* Returns how many situations had an answer. */
static int answer_each_situation(const struct view *view, bool only_mps, struct conclusions *out)
{
    int answers = 0;
    for (enum situation situation = OWN_DEVICES; situation < SITUATIONS; situation++) {
        struct ranking ranking;
        char text[SENTENCE_MAX];
        rank_alternatives(view, situation, only_mps, &ranking);
        if (!ranking.all.count)
            continue;
        TEXT_SET(text, "%s, ", situation_text(view, situation, ranking.most_ranks));
        if (only_mps)
            add_mps_answer(&ranking, text);
        else
            add_mode_answer(&ranking, text);
        conclusions_add(out, only_mps ? "MPS" : "Mode", "%s", text);
        answers++;
    }
    return answers;
}

/* A search ends with advice on the mode and the setting, which is not to be said twice. */
static bool has_search_advice(const struct view *view)
{
    return cJSON_IsTrue(json_member(view->program, "searched")) &&
           json_member(view->json, "recommendation");
}

void conclude_modes(const struct view *view, struct conclusions *out)
{
    if (!has_search_advice(view))
        answer_each_situation(view, false, out);
}

static void key_of_sweep(const struct row *row, char *key, size_t size)
{
    if (row->status == ROW_OK && row_in_mode(row, "mps") && row->ranks > row->devices)
        text_format(key, size, "%s\n%d\n%d", row->label, row->devices, row->streams);
}

static struct description setting_of(const struct row *row)
{
    struct description out;
    TEXT_SET(out.text, "%d ranks on %d GPU%s with ", row->ranks, row->devices,
             text_plural(row->devices));
    if (row->mps_percentage)
        TEXT_ADD(out.text, "--mps-thread-percentage %d", row->mps_percentage);
    else
        TEXT_ADD(out.text, "no thread limit");
    return out;
}

/* Fewer ranks, then a looser limit. */
static bool is_simpler(const struct row *a, const struct row *b)
{
    if (a->ranks != b->ranks)
        return a->ranks < b->ranks;
    if (b->mps_percentage == 0)
        return false;
    return a->mps_percentage == 0 || a->mps_percentage > b->mps_percentage;
}

/* One workload's ways to share GPUs under MPS: rank counts and thread percentages. */
static void conclude_sweep(struct family sweep, struct conclusions *out)
{
    const struct row *best = sweep.rows[0];
    for (int i = 1; i < sweep.count; i++)
        if (sweep.rows[i]->value > best->value)
            best = sweep.rows[i];
    struct tally others = {0};
    const struct row *simplest = best; /* of those that do as well */
    for (int i = 0; i < sweep.count; i++) {
        const struct row *row = sweep.rows[i];
        const enum difference_kind kind = rows_difference(row, best).kind;
        if (row == best)
            continue;
        others.kinds[kind]++;
        if (kind == DIFFERENCE_NONE && is_simpler(row, simplest))
            simplest = row;
    }
    char text[SENTENCE_MAX];
    TEXT_SET(text, "For %s, the best MPS setting is %s", best->label, setting_of(best).text);
    const struct row *base = best->by_scale.base;
    if (base && base != best)
        TEXT_ADD(text, ": %.1f times the rate of %d rank%s in mode %s", best->value / base->value,
                 base->ranks, text_plural(base->ranks), describe_mode(base).text);
    TEXT_ADD(text, ".");
    if (simplest != best)
        TEXT_ADD(text, " %s do as well.", setting_of(simplest).text);
    if (unclear_in(&others))
        TEXT_ADD(text, " But %s to tell it from %d other%s.", why_unclear(&others),
                 unclear_in(&others), text_plural(unclear_in(&others)));
    conclusions_add(out, "MPS", "%s", text);
}

static bool measured_mps(const struct view *view)
{
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++)
        if (row->status == ROW_OK && row_in_mode(row, "mps"))
            return true;
    return false;
}

/* Where MPS was asked for and has no comparison with multi. */
static void explain_no_answer(const struct view *view, struct conclusions *out)
{
    const struct row *first = NULL;
    for (const struct row *row = view->rows; row < view->rows + view->row_count && !first; row++)
        if (row_in_mode(row, "mps"))
            first = row;
    if (measured_mps(view))
        conclusions_add(out, "MPS",
                        "This run has nothing to compare MPS with. That takes the same GPU work "
                        "in both modes: --modes multi,mps.");
    else if (first && first->status == ROW_SKIPPED)
        conclusions_add(out, "MPS", "Not measured: %s.", first->reason);
    else if (first)
        conclusions_add(out, "MPS", "Not measured: its results failed.");
}

void conclude_mps(const struct view *view, struct conclusions *out)
{
    if (has_search_advice(view) && measured_mps(view))
        return;
    if (answer_each_situation(view, true, out) == 0)
        explain_no_answer(view, out);
    struct families sweeps = families_make(view, key_of_sweep);
    for (int i = 0; i < sweeps.count; i++)
        if (sweeps.items[i].count > 1)
            conclude_sweep(sweeps.items[i], out);
    families_free(&sweeps);
}
