#include "pure/judge/regression/noise.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/statistics.h"
#include "shared/base/status.h"

/* The chance that noise of the estimated size makes any result of a comparison slower. */
#define FALSE_ALARM 0.025
#define FALSE_ALARM_ASSUMED 0.005 /* where that size is only assumed */
#define LEAST_DEVIATION 0.005
/* By chance alone, a measured variance is rarely this many times the true one. */
#define OUTLYING_VARIANCE 7.0
/* A deviation above QUIET_DEVIATION marks a shared machine. It gets up to MOST_DRIFT more, for the
 * drift that baselines taken one after another do not show. */
#define QUIET_DEVIATION 0.0175
#define MOST_DRIFT 0.025
/* If the best round is far ahead of the others, the run was disturbed, and that round may have been
 * too. The margin grows by this many times its lead. */
#define DISTURBED_LEADS 1.25
/* That growth is at most this many margins, and at most MOST_DISTURBED. Otherwise a regression that
 * slows the rounds unevenly could hide itself. */
#define DISTURBED_MARGINS 2
#define MOST_DISTURBED 0.15
/* Large noise comes from slow periods, which have a lowest rate rather than a normal distribution's
 * long tail. So the margin ends a little below the slowest baseline. That distance comes from the
 * larger of BELOW_DEVIATION and a share of the standard error; the share grows with the degrees of
 * freedom. */
#define BELOW_DEVIATION 0.045
#define BELOW_LEAST_SHARE 0.34
#define BELOW_MOST_SHARE 0.64
/* The variance of the best of three rounds, as a share of its squared lead. */
#define LEAD_SHARE 0.48

/* Degrees of freedom. */
enum {
    PRIOR_FREEDOM = 5, /* the weight of the other results' variance against a result's own */
    MOST_FREEDOM = 30, /* a limit, because the results of one run are not independent */
};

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

static void find_centres(struct subject *s)
{
    s->centre = s->best_centre = 0;
    for (int i = 0; i < s->count; i++) {
        s->centre += s->baselines[i].level / s->count;
        s->best_centre += s->baselines[i].best / s->count;
    }
}

static double slowest_best(const struct subject *s)
{
    double slowest = INFINITY;
    for (int i = 0; i < s->count; i++)
        slowest = fmin(slowest, s->baselines[i].best);
    return slowest;
}

static struct variance between_runs(const struct subject *s)
{
    struct variance variance = {.freedom = s->count - 1};
    for (int i = 0; i < s->count; i++)
        variance.squares += pow(s->baselines[i].best - s->best_centre, 2);
    return variance;
}

/* The median, since one disturbed baseline would otherwise hide every regression. */
static double within_runs(const struct subject *s)
{
    double *leads = allocate((size_t)s->count, sizeof *leads);
    for (int i = 0; i < s->count; i++)
        leads[i] = s->baselines[i].lead;
    const double lead = median(leads, s->count);
    free(leads);
    return LEAD_SHARE * lead * lead;
}

struct member {
    const char *family;
    int index;
    struct variance own;
};

/* The pooled variance, without the members that are far noisier than the median. */
static struct variance pool(const struct member *members, int count)
{
    double *values = allocate((size_t)count, sizeof *values);
    int measured = 0;
    for (int i = 0; i < count; i++)
        if (members[i].own.freedom)
            values[measured++] = value_of(members[i].own);
    const double most = 2 * OUTLYING_VARIANCE * median(values, measured);
    free(values);
    struct variance pooled = {0};
    for (int i = 0; i < count; i++)
        if (value_of(members[i].own) <= most)
            add(&pooled, members[i].own);
    return pooled;
}

/* Three runs say little about one result's variance. So it is averaged with the typical one, unless
 * it is far larger. */
static double shrunk_towards(struct variance own, double typical)
{
    if (!own.freedom || value_of(own) <= (1 + 2 * (OUTLYING_VARIANCE - 1) / own.freedom) * typical)
        add(&own, (struct variance){.squares = PRIOR_FREEDOM * typical, .freedom = PRIOR_FREEDOM});
    return value_of(own);
}

static int by_family(const void *first, const void *second)
{
    return strcmp(((const struct member *)first)->family, ((const struct member *)second)->family);
}

/* Gives each subject the larger of its own variance and its families', and returns the degrees of
 * freedom of all together. */
static int estimate_variances(const struct subject *subjects, int count, double *variances)
{
    struct member *members = allocate((size_t)count, sizeof *members);
    for (int i = 0; i < count; i++)
        members[i] = (struct member){.index = i, .own = between_runs(&subjects[i])};
    const struct variance all = pool(members, count);
    for (int kind = 0; kind < FAMILY_KINDS; kind++) {
        for (int i = 0; i < count; i++)
            members[i].family = subjects[members[i].index].families[kind];
        qsort(members, (size_t)count, sizeof *members, by_family);
        for (int first = 0, end = 0; first < count;) {
            while (end < count && by_family(&members[first], &members[end]) == 0)
                end++;
            const double family = shrunk_towards(pool(members + first, end - first), value_of(all));
            for (; first < end; first++) {
                const double own = shrunk_towards(members[first].own, value_of(all));
                double *variance = &variances[members[first].index];
                *variance =
                    fmax(*variance,
                         fmax(own, fmin(family, OUTLYING_VARIANCE * OUTLYING_VARIANCE * own)));
            }
        }
    }
    free(members);
    return all.freedom;
}

static double measured_deviation(const struct subject *s, double variance, double assumed_deviation)
{
    double deviation = sqrt(fmax(variance, within_runs(s)));
    deviation += fmin(MOST_DRIFT, fmax(0, deviation - QUIET_DEVIATION));
    if (s->count == 2) /* two runs often agree by luck */
        return fmax(deviation, assumed_deviation / 2);
    return deviation;
}

/* Of the difference between the current run and the baselines' mean. */
static double standard_error(const struct subject *s, double deviation)
{
    return fmax(deviation, LEAST_DEVIATION) * sqrt(1 + 1.0 / s->count);
}

static double widened_for_disturbance(const struct subject *s, double margin)
{
    const double most = fmin(MOST_DISTURBED, DISTURBED_MARGINS * margin);
    return hypot(margin, fmin(DISTURBED_LEADS * s->current.lead, most));
}

void noise_estimate(struct subject *subjects, int count, double deviation, bool given)
{
    if (count == 0)
        return;
    for (int i = 0; i < count; i++)
        find_centres(&subjects[i]);
    double *variances = allocate((size_t)count, sizeof *variances);
    const int freedom = estimate_variances(subjects, count, variances);
    const double tail = FALSE_ALARM / count;
    const double t_measured = student_quantile(tail, fmin(MOST_FREEDOM, PRIOR_FREEDOM + freedom));
    const double share = BELOW_LEAST_SHARE + (BELOW_MOST_SHARE - BELOW_LEAST_SHARE) *
                                                 fmin(1, (double)freedom / MOST_FREEDOM);
    const double t_assumed = student_quantile(FALSE_ALARM_ASSUMED / count, INFINITY);

    for (int i = 0; i < count; i++) {
        struct subject *s = &subjects[i];
        double margin = 0;
        if (s->count > 1 && !given) {
            const double error = standard_error(s, measured_deviation(s, variances[i], deviation));
            const double below_slowest = t_assumed * fmax(BELOW_DEVIATION * M_SQRT2, share * error);
            margin = fmin(t_measured * error, s->best_centre - slowest_best(s) + below_slowest);
        } else {
            margin = t_assumed * standard_error(s, sqrt(deviation * deviation + within_runs(s)));
        }
        s->margin = widened_for_disturbance(s, margin);
    }
    free(variances);
}
