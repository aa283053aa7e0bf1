#include "pure/judge/accept/outliers.h"

#include <math.h>
#include <stdlib.h>

#include "shared/base/statistics.h"
#include "shared/base/status.h"

#define FALSE_ALARM_CHANCE 0.001 /* for a whole fleet whose figures scatter normally */
#define MAD_TO_DEVIATION 1.4826
#define MAD_EFFICIENCY                                                                             \
    0.37 /* it is as good as a standard deviation from this share of the values */
#define WIDENING_MAX 2.5
/* One other device shows no scatter, so a figure must be this far below it; with more it shrinks.
 */
#define LONE_SHORTFALL 0.2
enum { SMALL_CROWD = 64 }; /* in a larger one, no single member moves the median or the scatter */

/* How many standard deviations below the mean a value falls with that chance. */
static double normal_quantile(double chance)
{
    double low = 0, high = 10;
    for (int i = 0; i < 40; i++) {
        const double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) / 2 > chance ? &low : &high) = middle;
    }
    return high;
}

/* On logarithms, by the median and the median absolute deviation, which other slow devices do not
 * drag along. `left_out` may be -1. */
static struct standard standard_without(const struct crowd *crowd, int left_out)
{
    double *logs = allocate((size_t)crowd->count, sizeof *logs);
    int count = 0;
    for (int i = 0; i < crowd->count; i++)
        if (i != left_out)
            logs[count++] = log(crowd->values[i]);
    const double centre = median(logs, count);
    for (int i = 0; i < count; i++)
        logs[i] = fabs(logs[i] - centre);
    const double deviation = MAD_TO_DEVIATION * median(logs, count);
    free(logs);
    if (count == 0)
        return (struct standard){NAN, 0};

    /* The scatter is itself an estimate: widen as Student's t does. */
    const double z = normal_quantile(FALSE_ALARM_CHANCE / fmax(1, crowd->comparisons));
    const double widening = fmin(WIDENING_MAX, 1 + (z * z + 1) / (4 * MAD_EFFICIENCY * count));
    const double share =
        fmin(exp(-z * widening * deviation), 1 - fmax(crowd->margin, LONE_SHORTFALL / sqrt(count)));
    return (struct standard){exp(centre), exp(centre) * share};
}

struct crowd crowd_make(const double *values, int count, double margin, int comparisons)
{
    struct crowd crowd = {values, count, margin, comparisons};
    const struct standard all = standard_without(&crowd, -1);
    crowd.median = all.median;
    crowd.limit = all.limit;
    return crowd;
}

struct standard crowd_standard(const struct crowd *crowd, int member)
{
    return crowd->count > SMALL_CROWD ? (struct standard){crowd->median, crowd->limit}
                                      : standard_without(crowd, member);
}
