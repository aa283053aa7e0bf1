#include "pure/report/differences.h"

#include <math.h>

static double shorter_window_seconds(const struct row *a, const struct row *b)
{
    return fmin(a->window_seconds, b->window_seconds);
}

/* The stored verdict is not used: the first release called some noisy results the same. */
struct difference row_difference(const struct row *row, struct comparison comparison)
{
    return difference_judge(row->value / comparison.base->value, comparison.noise,
                            shorter_window_seconds(row, comparison.base));
}

/* If the samples do not divide into its rounds, each counts as a round. */
static struct series series_of(const struct row *row)
{
    const int count = row->sample_count;
    const bool divides = row->rounds > 0 && count > 0 && count % row->rounds == 0;
    return (struct series){
        .samples = row->samples, .count = count, .rounds = divides ? row->rounds : count};
}

struct difference rows_difference(const struct row *row, const struct row *base)
{
    return difference_judge(row->value / base->value,
                            noise_between(series_of(base), series_of(row)),
                            shorter_window_seconds(row, base));
}

struct range row_range(const struct row *row)
{
    return range_of_rounds(series_of(row));
}

double row_variation(const struct row *row)
{
    const struct range range = row_range(row);
    return (range.high - range.low) / row->value;
}
