/* The order of the tests, and what is done again after a fault or a doubtful figure. */
#include "rank/cluster/round.h"
#include "rank/commands/accept/live_test.h"

/* Of --burn: most goes to the test that makes the most heat. */
#define COLLECTIVE_SHARE 0.15

/* Among thousands of figures, one is now and then disturbed twice running. */
enum { ATTEMPTS = 3 };

enum ending { ENDED_WELL, ENDED_SKIPPED, ENDED_IN_FAULT };

static enum ending measure(struct live_test *live, enum test test, int round)
{
    struct session *session = &live->runner.session;
    const struct measurement *m = &live->measurement;
    struct result *result = step_plan(live, test, round);
    result->choice = workload_at(m->workload)->one_kernel ? -1 : 0; /* -1 asks for tuning */
    while (result->status <= RESULT_OK && result->rounds < ROUNDS) {
        struct driver driver;
        if (!round_take(&driver, session, m, result))
            step_fail(live, test, &driver.fault);
        driver_close(&driver);
    }
    step_keep(live);
    if (result->status == RESULT_OK)
        return ENDED_WELL;
    return m->skip[0] ? ENDED_SKIPPED : ENDED_IN_FAULT;
}

/* Rounds of pairs are spread over the tournament, so that neighbours are not all that meet. */
static enum ending measure_rounds(struct live_test *live, enum test test)
{
    const struct layout *layout = &live->layout;
    const int rounds =
        test == TEST_PAIRS ? grouping_rounds(layout, layout->count, GROUPS_NODE_PAIRS) : 1;
    const int wanted = live->runner.plan.options->accept.pair_rounds;
    const int taken = wanted < rounds ? wanted : rounds;
    enum ending ending = ENDED_WELL;
    for (int i = 0; i < taken && ending == ENDED_WELL; i++)
        ending = measure(live, test, (int)((int64_t)i * rounds / taken));
    live_test_judge(live);
    return ending;
}

/* After a fault the rest are measured without those that caused it. What looks slow is measured
 * again, by the same lanes, before it counts. */
static void take_test(struct live_test *live, enum test test)
{
    for (int faulted = 0; step_choose_lanes(live, test, NULL) && live->layout.count != faulted;) {
        enum ending ending = measure_rounds(live, test);
        for (int i = 1; i < ATTEMPTS && ending == ENDED_WELL && live->doubted & TEST_BIT(test); i++)
            ending = measure_rounds(live, test);
        if (ending != ENDED_IN_FAULT)
            return;
        faulted = live->layout.count;
    }
}

static void mark_node(struct live_test *live, int leader, bool suspect)
{
    for (int i = 0; i < live->all->count; i++)
        if (live->all->lanes[i].node.leader == leader)
            live->exclusions[i] =
                (live->exclusions[i] & ~EXCLUDED_SUSPECT) | (suspect ? EXCLUDED_SUSPECT : 0);
}

/* Either node of a failed pair may be the cause, so each is paired with a node that has not failed.
 */
static void try_suspects(struct live_test *live)
{
    const struct layout *all = live->all;
    int sound = 0;
    while (sound < all->count &&
           (live->exclusions[sound] || (live->width && step_width(live, sound) != live->width)))
        sound++;
    for (int i = 0; i < all->count && sound < all->count; i++) {
        if (all->lanes[i].local_index > 0 || live->exclusions[i] != EXCLUDED_SUSPECT)
            continue;
        const int pair[] = {all->lanes[i].node.leader, all->lanes[sound].node.leader};
        if (step_choose_lanes(live, TEST_PAIRS, pair))
            mark_node(live, pair[0], measure(live, TEST_PAIRS, 0) != ENDED_WELL);
        mark_node(live, pair[1], false);
        live_test_judge(live);
    }
}

/* The least width above `width` among the nodes that are still in, or 0. */
static int next_width(const struct live_test *live, int width)
{
    int next = 0;
    for (int i = 0; i < live->all->count; i++) {
        const int own = live->exclusions[i] ? 0 : step_width(live, i);
        if (own > width && (!next || own < next))
            next = own;
    }
    return next;
}

/* When all nodes are paired, each uses only as many GPUs as the smallest node has. So if the nodes
 * differ in size, the test is then repeated among the nodes of each size. */
static void take_pairs(struct live_test *live)
{
    const bool mixed = next_width(live, next_width(live, 0));
    do {
        take_test(live, TEST_PAIRS);
        try_suspects(live);
        live->width = mixed ? next_width(live, live->width) : 0;
    } while (live->width);
}

static void take_burn(struct live_test *live)
{
    const double seconds = live->runner.plan.options->accept.burn_seconds;
    const struct usage usage = layout_usage(live->all, live->all->count);
    unsigned parts = live->wanted & BURN_TESTS;
    if (usage.most_devices_on_node == 1)
        parts &= ~TEST_BIT(TEST_BURN_NODE);
    const int collectives = __builtin_popcount(parts & ~TEST_BIT(TEST_BURN));
    double share = COLLECTIVE_SHARE; /* of each collective */
    if (collectives && !(parts & TEST_BIT(TEST_BURN)))
        share = 1.0 / collectives;
    live->burning = true;
    for (enum test test = TEST_BURN; test < TEST_COUNT; test++)
        if (parts & TEST_BIT(test))
            burn(live, test, seconds * (test == TEST_BURN ? 1 - collectives * share : share));
}

void live_test_run(struct live_test *live)
{
    live_test_judge(live);
    for (enum test test = TEST_MEMORY; test < TEST_BURN; test++) {
        if (!(live->wanted & TEST_BIT(test)))
            continue;
        if (test == TEST_PAIRS)
            take_pairs(live);
        else
            take_test(live, test);
    }
    take_burn(live);
}
