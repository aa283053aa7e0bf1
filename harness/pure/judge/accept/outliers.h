/* Whether a figure stands out from those of like devices. */
#pragma once

struct crowd {
    const double *values; /* one for each device, all positive */
    int count;
    double margin;        /* the least shortfall that counts: 0.1 is 10% */
    int comparisons;      /* in the whole verdict, which all share one chance of a false alarm */
    double median, limit; /* of all of them; crowd_make sets these */
};

struct crowd crowd_make(const double *values, int count, double margin, int comparisons);

struct standard {
    double median; /* of the others; NaN if there are none */
    double limit;  /* a value below this is an outlier */
};
struct standard crowd_standard(const struct crowd *crowd, int member);
