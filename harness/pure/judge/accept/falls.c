/* Fits a step and a slope that start on each night in turn, by least squares, and takes the one
 * that stands out most from the noise. scripts/benchmarks/history.py calibrates the constants. */
#include "pure/judge/accept/falls.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "shared/base/statistics.h"

/* In standard errors. A fleet has thousands of series, and each is looked at every night. */
#define LEAST_EVIDENCE 5.5
#define LEAST_LOSS 0.03
/* A smaller fall does not count as one of several stages. */
#define LEAST_STAGE 0.015
#define LEAST_NOISE 0.002
/* A night is an outlier if it is further than both of these from the nights around it. */
#define OUTLIER_NOISES 3.0
#define OUTLIER_LEAST 0.025
/* What a slope that levels off must add to the evidence's square, for its one more parameter. */
#define LEVELLING_COST 6.0

enum { LOW_NIGHTS_LEAST = 3, SLOPE_NIGHTS_LEAST = 4, BASELINE_NIGHTS = 60, AROUND = 5 };
enum { NOISE_NIGHTS = 90, RECENT_NOISE_NIGHTS = 16 };

double select_value(double *values, int count, int place)
{
    for (int low = 0, high = count - 1; low < high;) {
        const double pivot = values[place];
        int i = low, j = high;
        while (i <= j) {
            while (values[i] < pivot)
                i++;
            while (values[j] > pivot)
                j--;
            if (i > j)
                break;
            const double kept = values[i];
            values[i++] = values[j];
            values[j--] = kept;
        }
        low = j < place ? i : low;
        high = place < i ? j : high;
    }
    return values[place];
}

/* From the 80th percentile of the changes, which unlike their median also sees a figure that jumps
 * between two levels. For normal noise it is 1.28 standard deviations of a change. */
static double noise_of_last(struct levels levels, int nights)
{
    double changes[NOISE_NIGHTS] = {0};
    const int count = (levels.count < nights ? levels.count : nights) - 1;
    const double *from = levels.items + levels.count - 1 - count;
    for (int i = 0; i < count; i++)
        changes[i] = from[i + 1] - from[i];
    const double trend = select_value(changes, count, count / 2);
    for (int i = 0; i < count; i++)
        changes[i] = fabs(changes[i] - trend);
    return select_value(changes, count, 4 * (count - 1) / 5) / (1.28 * M_SQRT2);
}

double levels_noise(struct levels levels)
{
    /* The short estimate is rough, so it counts only where it is clearly higher. */
    const double recent = 0.75 * noise_of_last(levels, RECENT_NOISE_NIGHTS);
    return fmax(LEAST_NOISE, fmax(noise_of_last(levels, NOISE_NIGHTS), recent));
}

/* The levels without their outliers, as running sums, so that a fit takes constant time. */
struct sums {
    struct levels raw;
    double noise;
    double *plain, *by_place; /* of the levels before each place, and of those times their place */
};

/* One or two nights that stand apart get the median of the nights around them. */
static double cleaned(struct levels levels, int place, double limit)
{
    const int first = MAX(0, MIN(place - AROUND / 2, levels.count - AROUND));
    const double *around = levels.items + first, level = levels.items[place];
    int above = 0, below = 0;
    for (int i = 0; i < AROUND; i++) {
        above += around[i] > level + limit;
        below += around[i] < level - limit;
    }
    if (above <= AROUND / 2 && below <= AROUND / 2)
        return level;
    double copy[AROUND];
    memcpy(copy, around, sizeof copy);
    return select_value(copy, AROUND, AROUND / 2);
}

static struct sums sums_of(struct levels levels, double noise)
{
    const double limit = fmax(OUTLIER_NOISES * noise, OUTLIER_LEAST);
    double *room = allocate(2 * ((size_t)levels.count + 1), sizeof *room);
    const struct sums sums = {levels, noise, room, room + levels.count + 1};
    for (int i = 0; i < levels.count; i++) {
        const double level = cleaned(levels, i, limit);
        sums.plain[i + 1] = sums.plain[i] + level;
        sums.by_place[i + 1] = sums.by_place[i] + i * level;
    }
    return sums;
}

struct fit {
    struct fall fall;
    int start;       /* of the nights that it covers */
    double evidence; /* the loss in standard errors */
};

/* The model is level until `first`, falls evenly until `end`, and is level again from there. Its
 * weight on a night is how far it has fallen by then, from 0 to 1. */
static struct fit fit_fall(const struct sums *sums, int start, int first, int end)
{
    const int count = sums->raw.count;
    const double *plain = sums->plain, *by_place = sums->by_place;
    const double nights = count - start, length = end - first + 1, low = count - 1 - end;
    const double weights = (length + 1) / 2 + low;
    const double squares = (length + 1) * (2 * length + 1) / (6 * length) + low;
    const double falling =
        by_place[end + 1] - by_place[first] - (first - 1) * (plain[end + 1] - plain[first]);
    const double weighted = falling / length + plain[count] - plain[end + 1];
    const double mean = (plain[count] - plain[start]) / nights;
    const double variance = squares - weights * weights / nights;
    const double loss = (weights * mean - weighted) / variance;
    const double before = mean + loss * weights / nights;
    return (struct fit){.fall = {.shape = first == end ? FALL_STEP : FALL_SLOPE,
                                 .first = first,
                                 .end = end,
                                 .before = before,
                                 .after = before - loss},
                        .start = start,
                        .evidence = loss * sqrt(variance) / sums->noise};
}

/* Every stretch of nights up to the last must show at least half of what the fit says. */
static bool still_holds(const struct sums *sums, struct fall fall)
{
    const int count = sums->raw.count;
    const double half = (fall.before - fall.after) / 2, *last = sums->raw.items + count - 1;
    if (fmin(last[0], last[-1]) > fall.before - half)
        return false;
    double expected = 0;
    for (int place = count - 1; place >= fall.first; place--) {
        const int nights = count - place;
        const double lost = nights * fall.before - (sums->plain[count] - sums->plain[place]);
        expected += half * fmin(1, (place - fall.first + 1.0) / (fall.end - fall.first + 1));
        if (nights >= LOW_NIGHTS_LEAST && lost < expected)
            return false;
    }
    return true;
}

static bool is_possible(int start, int first, int end)
{
    return first == end ? first - start >= LOW_NIGHTS_LEAST : end - first + 1 >= SLOPE_NIGHTS_LEAST;
}

/* Among the nights from `from` on. Its evidence is 0 if there is none. */
static struct fit clearest_fall(const struct sums *sums, int from)
{
    const int count = sums->raw.count;
    struct fit best = {0};
    for (int first = from + 1; first <= count - LOW_NIGHTS_LEAST; first++) {
        const int start = first - BASELINE_NIGHTS > from ? first - BASELINE_NIGHTS : from;
        const int ends[] = {first, count - 1};
        for (int i = 0; i < COUNT_OF(ends); i++) {
            if (!is_possible(start, first, ends[i]))
                continue;
            const struct fit fit = fit_fall(sums, start, first, ends[i]);
            if (fit.evidence >= LEAST_EVIDENCE && fit.evidence > best.evidence &&
                still_holds(sums, fit.fall))
                best = fit;
        }
    }
    return best;
}

/* Tries every start and end on the same nights, so that the shapes can be compared. */
static struct fall best_shape(const struct sums *sums, struct fit found)
{
    const int count = sums->raw.count;
    double best = found.evidence * found.evidence;
    for (int first = found.start + 1; first <= count - LOW_NIGHTS_LEAST; first++) {
        for (int end = first; end < count; end++) {
            const struct fit fit = fit_fall(sums, found.start, first, end);
            const bool levels_off = end > first && end < count - 1;
            const double score = fit.evidence * fit.evidence - (levels_off ? LEVELLING_COST : 0);
            if (fit.evidence > 0 && score > best && is_possible(found.start, first, end) &&
                still_holds(sums, fit.fall)) {
                best = score;
                found.fall = fit.fall;
            }
        }
    }
    return found.fall;
}

static struct fall joined(struct fall earlier, struct fall later)
{
    if (earlier.before - later.before < LEAST_STAGE)
        return later;
    if (later.before - later.after >= LEAST_STAGE) {
        earlier.shape = FALL_STAGES;
        earlier.end = later.end;
    }
    earlier.after = later.after;
    return earlier;
}

/* No model fits every fall, and one must not say less than the last nights clearly show. */
static void follow_last_nights(const struct sums *sums, struct fall *fall)
{
    const int count = sums->raw.count;
    const double last = median(sums->raw.items + count - LOW_NIGHTS_LEAST, LOW_NIGHTS_LEAST);
    if (fall->after - last < fmax(OUTLIER_NOISES * sums->noise, LEAST_STAGE / 2))
        return;
    fall->shape = fall->shape == FALL_SLOPE && fall->end == count - 1 ? FALL_SLOPE : FALL_STAGES;
    fall->after = last;
    fall->end = count - 1;
}

bool levels_find_fall(struct levels levels, double noise, struct fall *fall)
{
    if (levels.count < FALL_NIGHTS_LEAST)
        return false;
    const struct sums sums = sums_of(levels, noise);
    *fall = (struct fall){0};
    /* An old fall has more nights to show for it, and must not hide a new one. */
    for (int from = 0; levels.count - from >= FALL_NIGHTS_LEAST;) {
        const struct fit fit = clearest_fall(&sums, from);
        if (fit.evidence == 0)
            break;
        const struct fall stage = best_shape(&sums, fit);
        *fall = from ? joined(*fall, stage) : stage;
        from = stage.end;
    }
    const bool found = fall->before - fall->after >= LEAST_LOSS;
    if (found)
        follow_last_nights(&sums, fall);
    free(sums.plain);
    return found;
}
