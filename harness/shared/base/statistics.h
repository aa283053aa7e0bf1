/* Summaries of samples, and whether two sets of them differ. */
#pragma once

#include <stdbool.h>

/* Shorter windows do not average over a GPU's time slices, so they get no verdict. */
#define COMPARABLE_SECONDS 0.2
/* Two sets of workers differ by a few percent for reasons that no sample within either shows. */
#define SMALLEST_DIFFERENCE 0.05
/* Noise that could hide more than this is too much for "no difference", and a result whose rounds
 * differ by more is called noisy. */
#define LARGEST_QUIET_NOISE 0.15

/* Orders two numbers or pointers as strcmp orders texts. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
/* For sorting by several keys. `orders` has each key's comparison, the most important first.
 * Gives the first that is not 0, or 0. */
int first_difference(const int *orders, int count);

void sort_ascending(double *values, int count);
double median(const double *values, int count);
/* Of an even count, the larger of the middle two. */
double upper_median(const double *values, int count);
/* (largest - smallest) / median. */
double spread(const double *values, int count);

/* Samples from equal rounds. Those of one round lie close in time, so a round counts once. */
struct series {
    const double *samples;
    int count, rounds;
};

struct range {
    double low, high;
};
/* Of the rounds' medians. Unlike that of the samples, it does not grow with their number. */
struct range range_of_rounds(struct series series);

/* What Student's t exceeds with the chance `tail`, which is at most 0.15. Infinite freedom gives
 * the normal distribution. */
double student_quantile(double tail, double freedom);

/* The relative change from a to b that noise could explain: the 99% interval of Welch's test on
 * the logarithms of the rounds' medians, and at least SMALLEST_DIFFERENCE. Infinite with fewer than
 * two rounds. */
double noise_between(struct series a, struct series b);

enum difference_kind {
    DIFFERENCE_FASTER,
    DIFFERENCE_SLOWER,
    DIFFERENCE_NONE,
    DIFFERENCE_TOO_NOISY,
    DIFFERENCE_TOO_SHORT, /* a window was, or the run ended before its second round */
    DIFFERENCE_KINDS
};

struct difference {
    enum difference_kind kind;
    double ratio;
};

/* `noise` is noise_between's, and `window_seconds` the shortest window of either side. */
struct difference difference_judge(double ratio, double noise, double window_seconds);
