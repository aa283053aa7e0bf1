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
/* A result's variance is rarely this many times the true one by chance. */
#define UNLIKE 7.0
/* A machine that is noisier than the first is shared, and drifts by up to the second in ways that
 * baselines taken in a row do not show. */
#define QUIET_DEVIATION 0.0175
#define MOST_DRIFT 0.025
/* A run whose best round stands alone may have been disturbed in that one too, by this many leads.
 */
#define DISTURBED_LEADS 1.25
/* Only as far as the baselines make that credible, or an uneven loss could hide any loss. */
#define DISTURBED_MARGINS 2
#define MOST_DISTURBED 0.15
/* Large noise comes from slow spells, and has a floor more than a bell's tail. So the margin ends
 * not far below the slowest baseline: by this deviation, or by a share of the standard error that
 * grows as more results vouch for it. */
#define BELOW_DEVIATION 0.045
#define BELOW_LEAST_SHARE 0.34
#define BELOW_MOST_SHARE 0.64
/* The variance of the best of three rounds, as a share of its squared lead. */
#define LEAD_SHARE 0.48

/* In degrees of freedom: how much the other results' noise weighs against a result's own, and the
 * most that the estimate is trusted with, since the results of one run are not independent. */
enum { PRIOR_FREEDOM = 5, MOST_FREEDOM = 30 };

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
    struct variance variance = {0, s->count - 1};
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

/* Over all but those that are far noisier than most. */
static struct variance pool(const struct member *members, int count)
{
    double *values = allocate((size_t)count, sizeof *values);
    int measured = 0;
    for (int i = 0; i < count; i++)
        if (members[i].own.freedom)
            values[measured++] = value_of(members[i].own);
    const double most = 2 * UNLIKE * median(values, measured);
    free(values);
    struct variance pooled = {0};
    for (int i = 0; i < count; i++)
        if (value_of(members[i].own) <= most)
            add(&pooled, members[i].own);
    return pooled;
}

/* Three runs say little about one result, so it borrows from the others unless it is unlike them.
 */
static double moderated(struct variance own, double typical)
{
    if (!own.freedom || value_of(own) <= (1 + 2 * (UNLIKE - 1) / own.freedom) * typical)
        add(&own, (struct variance){PRIOR_FREEDOM * typical, PRIOR_FREEDOM});
    return value_of(own);
}

static int by_family(const void *first, const void *second)
{
    return strcmp(((const struct member *)first)->family, ((const struct member *)second)->family);
}

/* Gives each subject the larger of its own variance and its families', and returns the freedom of
 * all together. */
static int estimate_variances(const struct subject *subjects, int count, double *variances)
{
    struct member *members = allocate((size_t)count, sizeof *members);
    for (int i = 0; i < count; i++)
        members[i] = (struct member){NULL, i, between_runs(&subjects[i])};
    const struct variance all = pool(members, count);
    for (int kind = 0; kind < FAMILY_KINDS; kind++) {
        for (int i = 0; i < count; i++)
            members[i].family = subjects[members[i].index].families[kind];
        qsort(members, (size_t)count, sizeof *members, by_family);
        for (int first = 0, end = 0; first < count;) {
            while (end < count && by_family(&members[first], &members[end]) == 0)
                end++;
            const double family = moderated(pool(members + first, end - first), value_of(all));
            for (; first < end; first++) {
                const double own = moderated(members[first].own, value_of(all));
                double *variance = &variances[members[first].index];
                *variance = fmax(*variance, fmax(own, fmin(family, UNLIKE * UNLIKE * own)));
            }
        }
    }
    free(members);
    return all.freedom;
}

void noise_estimate(struct subject *subjects, int count, double deviation, bool imposed)
{
    if (count == 0)
        return;
    for (int i = 0; i < count; i++)
        find_centres(&subjects[i]);
    double *variances = allocate((size_t)count, sizeof *variances);
    const int freedom = estimate_variances(subjects, count, variances);
    const double tail = FALSE_ALARM / count, assumed = deviation * deviation;
    const double t_measured = student_quantile(tail, fmin(MOST_FREEDOM, PRIOR_FREEDOM + freedom));
    const double share = BELOW_LEAST_SHARE + (BELOW_MOST_SHARE - BELOW_LEAST_SHARE) *
                                                 fmin(1, (double)freedom / MOST_FREEDOM);
    const double t_assumed = student_quantile(FALSE_ALARM_ASSUMED / count, INFINITY);

    for (int i = 0; i < count; i++) {
        struct subject *s = &subjects[i];
        const bool measured = s->count > 1 && !imposed;
        double own = sqrt(assumed + within_runs(s));
        if (measured) {
            own = sqrt(fmax(variances[i], within_runs(s)));
            own += fmin(MOST_DRIFT, fmax(0, own - QUIET_DEVIATION));
            own = fmax(own, s->count == 2 ? deviation / 2 : 0); /* two often agree by luck */
        }
        const double error = fmax(own, LEAST_DEVIATION) * sqrt(1 + 1.0 / s->count);
        s->margin = (measured ? t_measured : t_assumed) * error;
        if (measured)
            s->margin =
                fmin(s->margin, s->best_centre - slowest_best(s) +
                                    t_assumed * fmax(BELOW_DEVIATION * M_SQRT2, share * error));
        s->margin = hypot(s->margin, fmin(DISTURBED_LEADS * s->current.lead,
                                          fmin(MOST_DISTURBED, DISTURBED_MARGINS * s->margin)));
    }
    free(variances);
}
