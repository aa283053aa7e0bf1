/* Whether a figure stands out from those of comparable devices. */
#pragma once

/* What a member of a population is held against. */
struct expectation {
    double median; /* of the others; NaN if there are none */
    double limit;  /* a value below this is an outlier */
};

struct population {
    const double *values; /* one for each device, all positive */
    int count;
    double margin;   /* the least shortfall that counts: 0.1 is 10% */
    int comparisons; /* in the whole verdict, which all share one chance of a false alarm */
    struct expectation of_all;
};

struct population population_make(const double *values, int count, double margin, int comparisons);
/* `member` is a position in the values. */
struct expectation population_expects(const struct population *population, int member);
