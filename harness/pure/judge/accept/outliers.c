#include "pure/judge/accept/outliers.h"

#include <math.h>
#include <stdlib.h>

#include "shared/base/statistics.h"
#include "shared/base/status.h"

/* For a whole fleet whose figures scatter normally. */
#define FALSE_ALARM_CHANCE 0.001
/* MAD is the median absolute deviation. */
#define MAD_TO_DEVIATION 1.4826
/* A MAD is only as precise as a standard deviation taken from this share of the values. */
#define MAD_EFFICIENCY 0.37
#define WIDENING_MAX 2.5
/* One other device shows no scatter, so a figure must be this far below it. With n others, the
 * shortfall is divided by the root of n. */
#define SHORTFALL_FROM_ONE 0.2
/* In a larger population, no single member moves the median or the scatter. */
enum { SMALL_POPULATION = 64 };

/* How many standard deviations below the mean a value falls with that chance. */
static double normal_quantile(double chance)
{
    double low = 0, high = 10;
    for (int i = 0; i < 40; i++) {
        const double middle = (low + high) / 2;
        if (erfc(middle / M_SQRT2) / 2 > chance)
            low = middle;
        else
            high = middle;
    }
    return high;
}

/* Works on logarithms, with the median and the MAD, which other slow devices do not drag down.
 * `left_out` may be -1. */
static struct expectation expect_without(const struct population *population, int left_out)
{
    double *logs = allocate((size_t)population->count, sizeof *logs);
    int count = 0;
    for (int i = 0; i < population->count; i++)
        if (i != left_out)
            logs[count++] = log(population->values[i]);
    const double centre = median(logs, count);
    for (int i = 0; i < count; i++)
        logs[i] = fabs(logs[i] - centre);
    const double deviation = MAD_TO_DEVIATION * median(logs, count);
    free(logs);
    if (count == 0)
        return (struct expectation){.median = NAN, .limit = 0};

    /* The scatter is itself an estimate, so the limit is widened as Student's t does. */
    const double z = normal_quantile(FALSE_ALARM_CHANCE / fmax(1, population->comparisons));
    const double widening = fmin(WIDENING_MAX, 1 + (z * z + 1) / (4 * MAD_EFFICIENCY * count));
    const double share_by_scatter = exp(-z * widening * deviation);
    const double share_by_margin = 1 - fmax(population->margin, SHORTFALL_FROM_ONE / sqrt(count));
    return (struct expectation){.median = exp(centre),
                                .limit = exp(centre) * fmin(share_by_scatter, share_by_margin)};
}

struct population population_make(const double *values, int count, double margin, int comparisons)
{
    struct population population = {
        .values = values, .count = count, .margin = margin, .comparisons = comparisons};
    population.of_all = expect_without(&population, -1);
    return population;
}

struct expectation population_expects(const struct population *population, int member)
{
    if (population->count > SMALL_POPULATION)
        return population->of_all;
    return expect_without(population, member);
}
