#include "shared/base/slow.h"

#include <math.h>
#include <stdlib.h>

#include "shared/base/statistics.h"
#include "shared/base/status.h"

/* A sound part falls this many standard deviations short once in 50 million. */
#define DEVIATIONS 5.5
/* Parts that scatter more than this explains are not all sound. */
#define LARGEST_SCATTER_MARGIN 0.25
#define UPPER_QUARTILE_DEVIATIONS 0.6745
enum { LEAST_FOR_SCATTER = 5 };

struct entry {
    double level; /* the logarithm of its value */
    struct rated_part *part;
    int owner;
    int place; /* among all, from the slowest */
};

/* All entries from the slowest, without those of one owner. */
struct others {
    const struct entry *all, *own;
    int count, own_count;
};

static int by_level(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    return (a->level > b->level) - (a->level < b->level);
}

static int by_owner(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    if (a->owner != b->owner)
        return a->owner < b->owner ? -1 : 1;
    return a->place - b->place;
}

static double level_at(struct others others, int place)
{
    for (int i = 0; i < others.own_count && others.own[i].place <= place; i++)
        place++;
    return others.all[place].level;
}

static double quantile(struct others others, double share)
{
    const double place = share * (others.count - 1);
    const double below = level_at(others, (int)place), above = level_at(others, (int)ceil(place));
    return below + (place - floor(place)) * (above - below);
}

/* The standard deviation of sound parts. Each gap between two deciles gives an estimate. A group of
 * slow parts widens only the gap at its edge, however large it is, so the median leaves it out. */
static double scatter_of(struct others others)
{
    /* Of the normal distribution, from the first to the ninth. */
    static const double deciles[] = {-1.282, -0.842, -0.524, -0.253, 0, 0.253, 0.524, 0.842, 1.282};
    double estimates[COUNT_OF(deciles) - 1];
    if (others.count < LEAST_FOR_SCATTER)
        return 0;
    for (int i = 0; i < COUNT_OF(estimates); i++)
        estimates[i] = (quantile(others, 0.1 * (i + 2)) - quantile(others, 0.1 * (i + 1))) /
                       (deciles[i + 1] - deciles[i]);
    sort_ascending(estimates, COUNT_OF(estimates));
    return estimates[(COUNT_OF(estimates) - 1) / 2];
}

/* The median level of the entries above `level`, or -infinity if there are none. */
static double median_above(const struct entry *all, int count, double level)
{
    int low = 0, high = count;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (all[middle].level > level)
            high = middle;
        else
            low = middle + 1;
    }
    return low < count ? all[(low + count - 1) / 2].level : -INFINITY;
}

static void set_standards(struct others others, double margin)
{
    struct standard usual = {.rate = NAN}, best = usual;
    if (others.count > 0) {
        const double scatter = scatter_of(others);
        const double share =
            1 - fmax(margin, fmin(LARGEST_SCATTER_MARGIN, -expm1(-DEVIATIONS * scatter)));
        const double middle = level_at(others, others.count / 2);
        const double by_quartile = quantile(others, 0.75) - UPPER_QUARTILE_DEVIATIONS * scatter;
        const double far_above =
            median_above(others.all, others.count + others.own_count, middle - log(share));
        usual.rate = exp(middle);
        usual.limit = share * usual.rate;
        best.rate = exp(fmax(middle, fmax(by_quartile, far_above)));
        best.limit = share * best.rate;
    }
    for (int i = 0; i < others.own_count; i++) {
        struct rated_part *part = others.own[i].part;
        part->usual = usual;
        part->best = best;
        part->others = others.count;
    }
}

void slow_compare(struct rated_part *parts, int count, double margin)
{
    struct entry *all = allocate((size_t)count, sizeof *all);
    struct entry *owned = allocate((size_t)count, sizeof *owned);
    bool one_owner = true;
    for (int i = 0; i < count; i++)
        one_owner &= parts[i].owner == parts[0].owner;
    for (int i = 0; i < count; i++)
        all[i] = (struct entry){.level = log(parts[i].value),
                                .part = &parts[i],
                                .owner = one_owner ? i : parts[i].owner};
    qsort(all, (size_t)count, sizeof *all, by_level);
    for (int i = 0; i < count; i++) {
        owned[i] = all[i];
        owned[i].place = i;
    }
    qsort(owned, (size_t)count, sizeof *owned, by_owner);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && owned[end].owner == owned[first].owner)
            end++;
        const struct others others = {.all = all,
                                      .own = owned + first,
                                      .count = count - (end - first),
                                      .own_count = end - first};
        set_standards(others, margin);
    }
    free(all);
    free(owned);
}
