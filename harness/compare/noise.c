#include "compare/noise.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "report/statistics.h"

/* The chance that noise of the estimated size makes any result of a comparison slower. */
#define FALSE_ALARM 0.01
#define LEAST_DEVIATION 0.005
/* A baseline was disturbed if its rounds scatter this much, and far more than is usual. */
#define DISTURBED_DEVIATION 0.1
/* Variances this many times apart are not alike by chance. */
#define UNLIKE 7.0
/* The median of three rounds keeps about this much of their variance. */
#define MEDIAN_SHARE 0.45

/* In degrees of freedom: how much the other results' noise weighs against a result's own, and the
 * most that the estimate is trusted with, since the results of one run are not independent. */
enum { PRIOR_FREEDOM = 4, MOST_FREEDOM = 30 };

struct variance {
    double squares;
    int freedom;
};

static void add(struct variance *sum, struct variance part)
{
    sum->squares += part.squares;
    sum->freedom += part.freedom;
}

static double value_of(struct variance variance)
{
    return variance.freedom ? variance.squares / variance.freedom : 0;
}

static int calmest_first(const void *first, const void *second)
{
    const struct reading *a = first, *b = second;
    return a->scatter != b->scatter ? (a->scatter > b->scatter) - (a->scatter < b->scatter)
                                    : (a->level > b->level) - (a->level < b->level);
}

/* One baseline taken beside a busy neighbour would otherwise hide every regression. */
static void find_centre(struct subject *s)
{
    qsort(s->baselines, (size_t)s->count, sizeof *s->baselines, calmest_first);
    const double usual = s->baselines[s->count / 2].scatter;
    const double most = fmax(UNLIKE * usual, DISTURBED_DEVIATION * DISTURBED_DEVIATION);
    double sum = 0;
    for (s->used = 0; s->used < s->count && s->baselines[s->used].scatter <= most; s->used++)
        sum += s->baselines[s->used].level;
    s->centre = sum / s->used;
}

static struct variance between_runs(const struct subject *s)
{
    struct variance variance = {0, s->used - 1};
    for (int i = 0; i < s->used; i++)
        variance.squares += pow(s->baselines[i].level - s->centre, 2);
    return variance;
}

static double within_runs(const struct subject *s)
{
    double sum = 0;
    for (int i = 0; i < s->used; i++)
        sum += s->baselines[i].scatter;
    return sum / s->used;
}

/* Pooled over all results but those that are far noisier than most. */
static struct variance typical_variance(const struct subject *subjects, int count)
{
    double *values = allocate((size_t)count, sizeof *values);
    int measured = 0;
    for (int i = 0; i < count; i++)
        if (subjects[i].used > 1)
            values[measured++] = value_of(between_runs(&subjects[i]));
    const double most = 2 * UNLIKE * median(values, measured);
    free(values);
    struct variance pooled = {0};
    for (int i = 0; i < count; i++)
        if (value_of(between_runs(&subjects[i])) <= most)
            add(&pooled, between_runs(&subjects[i]));
    return pooled;
}

/* Three runs say little about one result, so it borrows from the others unless it is unlike them.
 */
static double moderated(struct variance own, double typical)
{
    if (value_of(own) <= UNLIKE * typical)
        add(&own, (struct variance){PRIOR_FREEDOM * typical, PRIOR_FREEDOM});
    return value_of(own);
}

static int by_family(const void *first, const void *second)
{
    const struct subject *a = *(struct subject *const *)first,
                         *b = *(struct subject *const *)second;
    return strcmp(a->family, b->family);
}

/* For each subject, the variance of its family. The caller frees the array. */
static struct variance *family_variances(const struct subject *subjects, int count)
{
    struct variance *variances = allocate((size_t)count, sizeof *variances);
    const struct subject **order = allocate((size_t)count, sizeof(struct subject *));
    for (int i = 0; i < count; i++)
        order[i] = &subjects[i];
    qsort(order, (size_t)count, sizeof(struct subject *), by_family);
    for (int first = 0, end = 0; first < count;) {
        struct variance pooled = {0};
        for (; end < count && by_family(&order[first], &order[end]) == 0; end++)
            add(&pooled, between_runs(order[end]));
        for (; first < end; first++)
            variances[order[first] - subjects] = pooled;
    }
    free(order);
    return variances;
}

void noise_estimate(struct subject *subjects, int count, double deviation, bool imposed)
{
    if (count == 0)
        return;
    for (int i = 0; i < count; i++)
        find_centre(&subjects[i]);
    const struct variance typical = typical_variance(subjects, count);
    struct variance *families = family_variances(subjects, count);
    const double tail = FALSE_ALARM / count, assumed = deviation * deviation;
    const double t_measured =
        student_quantile(tail, fmin(MOST_FREEDOM, PRIOR_FREEDOM + typical.freedom));
    const double t_assumed = student_quantile(tail, INFINITY);

    for (int i = 0; i < count; i++) {
        struct subject *s = &subjects[i];
        const bool measured = s->used > 1 && !imposed;
        double variance = assumed + MEDIAN_SHARE * within_runs(s);
        if (measured) {
            variance = fmax(moderated(between_runs(s), value_of(typical)),
                            moderated(families[i], value_of(typical)));
            variance = fmax(variance, MEDIAN_SHARE * within_runs(s));
            /* Two runs often agree by luck. */
            variance = fmax(variance, s->used == 2 ? assumed / 4 : 0);
        }
        variance = fmax(variance, LEAST_DEVIATION * LEAST_DEVIATION);
        const double current = fmax(variance, MEDIAN_SHARE * s->current.scatter);
        s->margin = (measured ? t_measured : t_assumed) * sqrt(current + variance / s->used);
    }
    free(families);
}
