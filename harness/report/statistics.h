/* Summaries of samples, and whether two sets of them differ. */
#pragma once

#include <stdbool.h>

/* Shorter windows do not average over a GPU's time slices, so they get no verdict. */
#define COMPARABLE_SECONDS 0.2
/* Two sets of workers differ by a few percent for reasons that no sample within either shows. */
#define SMALLEST_DIFFERENCE 0.05
/* A larger change is not called "no difference", however much noise hides it. */
#define LARGEST_SAME 0.15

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

/* What Student's t exceeds with the chance `tail`, which is at most 0.15. Infinite freedom gives
 * the normal distribution. */
double student_quantile(double tail, double freedom);

/* The relative change from a to b that noise could explain: the 99% interval of Welch's test on
 * the logarithms of the rounds' medians, and at least SMALLEST_DIFFERENCE. Infinite with fewer than
 * two rounds. */
double noise_between(struct series a, struct series b);
