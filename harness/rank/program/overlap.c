#include "rank/program/overlap.h"

#include <math.h>
#include <stdlib.h>

#include "shared/base/status.h"

static double seconds_of(const struct timed_rate *copy)
{
    return copy->end - copy->start;
}

static int by_start(const void *first, const void *second)
{
    const struct timed_rate *a = first, *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

double overlapped_rate(const struct timed_rate *copies, int count, double longest_seconds)
{
    const struct timed_rate *quickest = copies;
    for (int i = 1; i < count; i++)
        if (seconds_of(&copies[i]) < seconds_of(quickest))
            quickest = &copies[i];
    const double usual_seconds = fmin(seconds_of(quickest), longest_seconds);

    struct timed_rate *at_work = allocate((size_t)count, sizeof *at_work);
    for (int i = 0; i < count; i++) {
        const double seconds = usual_seconds * fmax(1, quickest->rate / copies[i].rate);
        at_work[i] = copies[i];
        at_work[i].start = fmax(copies[i].start, copies[i].end - seconds);
    }
    qsort(at_work, (size_t)count, sizeof *at_work, by_start);
    double work = 0, busy_seconds = 0, covered_until = -INFINITY;
    for (const struct timed_rate *copy = at_work; copy < at_work + count; copy++) {
        work += copy->rate * seconds_of(copy);
        busy_seconds += fmax(0, copy->end - fmax(copy->start, covered_until));
        covered_until = fmax(covered_until, copy->end);
    }
    free(at_work);
    return work / busy_seconds;
}
