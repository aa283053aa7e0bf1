/* The order of the tests, and what is done again after a fault or a doubtful figure. */
#include "rank/cluster/round.h"
#include "rank/commands/accept/live_test.h"

/* Of --burn: most goes to the test that makes the most heat. */
#define COLLECTIVE_SHARE 0.15

enum ending { ENDED_WELL, ENDED_SKIPPED, ENDED_IN_FAULT };

static enum ending measure(struct trial *trial, enum test test, int round)
{
    struct session *session = &trial->runner.session;
    const struct measurement *m = &trial->measurement;
    struct result *result = step_plan(trial, test, round);
    struct fault fault = {0};
    result->choice = workload_catalog[m->workload].spills ? -1 : 0; /* those are tuned */
    while (result->status <= RESULT_OK && result->rounds < ROUNDS) {
        if (session_start(session, m, &fault) && visit(session, m, result, &fault)) {
            result->status = RESULT_OK;
            result->rounds++;
        } else {
            step_fail(trial, test, &fault);
        }
    }
    step_keep(trial);
    return result->status == RESULT_OK ? ENDED_WELL : m->skip[0] ? ENDED_SKIPPED : ENDED_IN_FAULT;
}

/* Rounds of pairs are spread over the tournament, so that neighbours are not all that meet. */
static enum ending measure_rounds(struct trial *trial, enum test test)
{
    const struct layout *layout = &trial->layout;
    const int rounds =
        test == TEST_PAIRS ? grouping_rounds(layout, layout->count, GROUPS_NODE_PAIRS) : 1;
    const int wanted = trial->runner.plan.options->accept.pair_rounds;
    const int taken = wanted < rounds ? wanted : rounds;
    enum ending ending = ENDED_WELL;
    for (int i = 0; i < taken && ending == ENDED_WELL; i++)
        ending = measure(trial, test, (int)((int64_t)i * rounds / taken));
    trial_take_stock(trial);
    return ending;
}

/* After a fault the rest are measured without those that caused it. What looks slow is measured a
 * second time, by the same lanes, before it counts. */
static void take_test(struct trial *trial, enum test test)
{
    for (int faulted = 0; step_choose_lanes(trial, test, NULL) && trial->layout.count != faulted;) {
        enum ending ending = measure_rounds(trial, test);
        if (ending == ENDED_WELL && trial->doubted & TEST_BIT(test))
            ending = measure_rounds(trial, test);
        if (ending != ENDED_IN_FAULT)
            return;
        faulted = trial->layout.count;
    }
}

static void mark_node(struct trial *trial, int leader, bool aside)
{
    for (int i = 0; i < trial->all->count; i++)
        if (trial->all->lanes[i].node.leader == leader)
            trial->standings[i] =
                (trial->standings[i] & ~STANDING_ASIDE) | (aside ? STANDING_ASIDE : 0);
}

/* A fault in a pair may be either's. Each is tried with a node that was not in one. */
static void try_suspects(struct trial *trial)
{
    const struct layout *all = trial->all;
    int sound = 0;
    while (sound < all->count &&
           (trial->standings[sound] || (trial->width && step_width(trial, sound) != trial->width)))
        sound++;
    for (int i = 0; i < all->count && sound < all->count; i++) {
        if (all->lanes[i].seat > 0 || trial->standings[i] != STANDING_ASIDE)
            continue;
        const int pair[] = {all->lanes[i].node.leader, all->lanes[sound].node.leader};
        if (step_choose_lanes(trial, TEST_PAIRS, pair))
            mark_node(trial, pair[0], measure(trial, TEST_PAIRS, 0) != ENDED_WELL);
        mark_node(trial, pair[1], false);
        trial_take_stock(trial);
    }
}

/* The least width above `width` among the nodes that are still in, or 0. */
static int next_width(const struct trial *trial, int width)
{
    int next = 0;
    for (int i = 0; i < trial->all->count; i++) {
        const int own = trial->standings[i] ? 0 : step_width(trial, i);
        next = own > width && (!next || own < next) ? own : next;
    }
    return next;
}

/* Among all nodes, each brings only as many GPUs as the smallest has. So where they differ, those
 * of each size then meet among themselves. */
static void take_pairs(struct trial *trial)
{
    const bool mixed = next_width(trial, next_width(trial, 0));
    do {
        take_test(trial, TEST_PAIRS);
        try_suspects(trial);
        trial->width = mixed ? next_width(trial, trial->width) : 0;
    } while (trial->width);
}

static void take_burn(struct trial *trial)
{
    const double seconds = trial->runner.plan.options->accept.burn_seconds;
    const struct usage usage = layout_usage(trial->all, trial->all->count);
    unsigned parts = trial->wanted & BURN_TESTS;
    parts &= usage.most_devices_on_node > 1 ? ~0U : ~TEST_BIT(TEST_BURN_NODE);
    const int collectives = __builtin_popcount(parts & ~TEST_BIT(TEST_BURN));
    const double share =
        parts & TEST_BIT(TEST_BURN) ? COLLECTIVE_SHARE : 1.0 / (collectives ? collectives : 1);
    trial->burning = true;
    for (enum test test = TEST_BURN; test < TEST_COUNT; test++)
        if (parts & TEST_BIT(test))
            burn(trial, test, seconds * (test == TEST_BURN ? 1 - collectives * share : share));
}

void trial_run(struct trial *trial)
{
    trial_take_stock(trial);
    for (enum test test = TEST_MEMORY; test < TEST_BURN; test++) {
        if (!(trial->wanted & TEST_BIT(test)))
            continue;
        if (test == TEST_PAIRS)
            take_pairs(trial);
        else
            take_test(trial, test);
    }
    take_burn(trial);
}
