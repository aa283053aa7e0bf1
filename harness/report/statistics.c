#include "report/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/status.h"

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double median(const double *values, int count)
{
    if (count == 0)
        return NAN;
    double *sorted = allocate((size_t)count, sizeof *sorted);
    memcpy(sorted, values, (size_t)count * sizeof *sorted);
    qsort(sorted, (size_t)count, sizeof *sorted, ascending);
    double middle = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
    free(sorted);
    return middle;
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

static double variance_of_mean(struct series series)
{
    const int each = series.count / series.rounds;
    double mean = 0, squares = 0;
    for (int round = 0; round < series.rounds; round++) {
        double value = log(median(series.samples + (size_t)round * (size_t)each, each));
        double step = value - mean;
        mean += step / (round + 1);
        squares += step * (value - mean);
    }
    return squares / (series.rounds - 1) / series.rounds;
}

/* Student's t for a two-sided 99% interval, interpolated in 1/freedom. */
static double t_99(double freedom)
{
    static const double points[][2] = {{1, 63.657}, {2, 9.925},  {3, 5.841},  {4, 4.604},
                                       {6, 3.707},  {10, 3.169}, {30, 2.750}, {1e9, 2.576}};
    int i = 1;
    while (i < COUNT_OF(points) - 1 && freedom > points[i][0])
        i++;
    double part = (1 / freedom - 1 / points[i - 1][0]) / (1 / points[i][0] - 1 / points[i - 1][0]);
    return points[i - 1][1] * pow(points[i][1] / points[i - 1][1], part);
}

double noise_between(struct series a, struct series b)
{
    if (a.rounds < 2 || b.rounds < 2)
        return INFINITY;
    double x = variance_of_mean(a), y = variance_of_mean(b);
    if (x + y == 0)
        return SMALLEST_DIFFERENCE;
    double freedom = (x + y) * (x + y) / (x * x / (a.rounds - 1) + y * y / (b.rounds - 1));
    return fmax(SMALLEST_DIFFERENCE, expm1(t_99(freedom) * sqrt(x + y)));
}
