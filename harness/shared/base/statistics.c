#include "shared/base/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/status.h"

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* The mean of the sorted values at `lower` and at count / 2. */
static double middle_of(const double *values, int count, int lower)
{
    if (count == 0)
        return NAN;
    double *sorted = allocate((size_t)count, sizeof *sorted);
    memcpy(sorted, values, (size_t)count * sizeof *sorted);
    sort_ascending(sorted, count);
    double middle = (sorted[lower] + sorted[count / 2]) / 2;
    free(sorted);
    return middle;
}

int first_difference(const int *orders, int count)
{
    for (int i = 0; i < count; i++)
        if (orders[i])
            return orders[i];
    return 0;
}

void sort_ascending(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, ascending);
}

double median(const double *values, int count)
{
    return middle_of(values, count, (count - 1) / 2);
}

double upper_median(const double *values, int count)
{
    return middle_of(values, count, count / 2);
}

double spread(const double *values, int count)
{
    double low = INFINITY, high = -INFINITY;
    for (int i = 0; i < count; i++) {
        low = fmin(low, values[i]);
        high = fmax(high, values[i]);
    }
    return count > 1 ? (high - low) / median(values, count) : NAN;
}

static double median_of_round(struct series series, int round)
{
    const int each = series.count / series.rounds;
    return median(series.samples + (size_t)round * (size_t)each, each);
}

struct range range_of_rounds(struct series series)
{
    struct range range = {.low = NAN, .high = NAN};
    for (int round = 0; round < series.rounds; round++) {
        const double value = median_of_round(series, round);
        range = (struct range){.low = fmin(range.low, value), .high = fmax(range.high, value)};
    }
    return range;
}

/* Of the logarithms of the rounds' medians, by Welford's method. */
static double variance_of_mean(struct series series)
{
    double mean = 0, squares = 0;
    for (int round = 0; round < series.rounds; round++) {
        double value = log(median_of_round(series, round));
        double step = value - mean;
        mean += step / (round + 1);
        squares += step * (value - mean);
    }
    return squares / (series.rounds - 1) / series.rounds;
}

/* The chance that Student's t exceeds t, from the series of the incomplete beta function. */
static double student_tail(double t, double freedom)
{
    if (freedom > 1000)
        return erfc(t / sqrt(2)) / 2;
    const double a = freedom / 2, x = freedom / (freedom + t * t);
    double sum = 0, term = 1;
    for (int n = 0; term > 1e-10 * sum; n++) {
        sum += term;
        term *= x * (a + 0.5 + n) / (a + 1 + n);
    }
    return sum * pow(x, a) * sqrt(1 - x) * exp(lgamma(a + 0.5) - lgamma(a + 1) - lgamma(0.5)) / 2;
}

double student_quantile(double tail, double freedom)
{
    double low = 1, high = 1e12;
    while (high > low * (1 + 1e-7)) {
        const double middle = sqrt(low * high);
        if (student_tail(middle, freedom) > tail)
            low = middle;
        else
            high = middle;
    }
    return high;
}

double noise_between(struct series a, struct series b)
{
    if (a.rounds < 2 || b.rounds < 2)
        return INFINITY;
    double x = variance_of_mean(a), y = variance_of_mean(b);
    if (x + y == 0)
        return SMALLEST_DIFFERENCE;
    double freedom = (x + y) * (x + y) / (x * x / (a.rounds - 1) + y * y / (b.rounds - 1));
    return fmax(SMALLEST_DIFFERENCE, expm1(student_quantile(0.005, freedom) * sqrt(x + y)));
}

struct difference difference_judge(double ratio, double noise, double window_seconds)
{
    if (window_seconds < COMPARABLE_SECONDS - 1e-9 || !isfinite(noise))
        return (struct difference){.kind = DIFFERENCE_TOO_SHORT, .ratio = ratio};
    const double change = fmax(ratio, 1 / ratio) - 1;
    if (change > noise)
        return (struct difference){.kind = ratio > 1 ? DIFFERENCE_FASTER : DIFFERENCE_SLOWER,
                                   .ratio = ratio};
    if (change > SMALLEST_DIFFERENCE || noise > LARGEST_QUIET_NOISE)
        return (struct difference){.kind = DIFFERENCE_TOO_NOISY, .ratio = ratio};
    return (struct difference){.kind = DIFFERENCE_NONE, .ratio = ratio};
}
