/* Which end is to blame for pairs that were slow or did not finish. An end is a node or a GPU. */
#pragma once

#include <stdbool.h>

enum { UNKNOWN_END = -1, UNKNOWN_PATH = -2 };

struct pair {
    int ends[2]; /* the second may be UNKNOWN_END */
    int path;    /* pairs that take the same kind of path have the same number, from 0.
 One with UNKNOWN_PATH counts only among all pairs together */
    bool bad;
};

enum standing {
    STANDING_CLEAR,   /* half of its pairs or more are good, or its partners explain the bad ones */
    STANDING_SUSPECT, /* most are bad, but its partners or the paths to them may be the cause */
    STANDING_GUILTY,  /* most are bad, two of them with sound partners, and chance cannot explain it
                       */
};

/* Gives a new array with the standing of each of the `ends`. The order of ends and of pairs changes
 * nothing. */
enum standing *pairs_blame(const struct pair *pairs, int count, int ends);
/* The same, where other evidence shows that at least this share of pairs is bad by chance. */
enum standing *pairs_blame_amid(const struct pair *pairs, int count, int ends, double by_chance);
/* The share of bad pairs among those whose ends are both in the clear. */
double pairs_unexplained_share(const struct pair *pairs, int count, int ends);
