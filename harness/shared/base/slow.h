/* The one rule for "slow". accept, --pairs, run's conclusions and training's straggler all use it.
 * docs/verdicts.md explains it. */
#pragma once

#include <stdbool.h>

/* The least shortfall that counts, as a share. */
#define SLOW_MARGIN 0.1
/* Added for a GPU that only its default power limit held back. At the same power limit, healthy
 * GPUs run at different clocks. */
#define POWER_LIMIT_ALLOWANCE 0.1

/* A rate to hold a part against. The part is slow if it is under `limit`. */
struct standard {
    double rate, limit; /* NaN and 0 if there is nothing to compare with */
};

/* One of several parts that should reach the same rate. */
struct rated_part {
    double value; /* positive */
    int owner;    /* its node. The parts of one node may be slow together */

    /* The median of the other nodes' parts; if there are none, of the other parts. */
    struct standard usual;
    /* What the faster parts show to be possible, which tells when most are slow. It is never lower
     * than `usual`. */
    struct standard best;
    int others; /* how many `usual` comes from */
};

/* Fills in each part's standards. The order of the parts changes nothing. */
void slow_compare(struct rated_part *parts, int count, double margin);

static inline bool falls_short(double value, struct standard standard)
{
    return value < standard.limit;
}
