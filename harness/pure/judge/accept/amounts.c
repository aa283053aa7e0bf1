#include "pure/judge/accept/amounts.h"

#include <stdlib.h>

#include "shared/base/status.h"

void amounts_add(struct amounts *amounts, int value)
{
    amounts->values = grow_array(amounts->values, amounts->count, sizeof value);
    amounts->values[amounts->count++] = value;
}

static int from_largest(const void *first, const void *second)
{
    const int a = *(const int *)first, b = *(const int *)second;
    return (a < b) - (a > b);
}

void amounts_sort(struct amounts *amounts)
{
    if (amounts->count)
        qsort(amounts->values, (size_t)amounts->count, sizeof *amounts->values, from_largest);
}

static int count_above(const struct amounts *amounts, long long value)
{
    int low = 0, high = amounts->count;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (amounts->values[middle] > value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int amounts_count(const struct amounts *amounts, int value)
{
    return count_above(amounts, value - 1LL) - count_above(amounts, value);
}

/* `place` counts from 0, from the largest. */
static int other_at(const struct amounts *amounts, int own, int place)
{
    if (amounts->count < 2)
        return own;
    return amounts->values[place + (place >= count_above(amounts, own))];
}

int amounts_usual(const struct amounts *amounts, int own)
{
    return other_at(amounts, own, (amounts->count - 1) / 2);
}

int amounts_high(const struct amounts *amounts, int own)
{
    return other_at(amounts, own, (amounts->count - 2) / 4);
}

bool amounts_show_design(const struct amounts *amounts, int smaller, int larger)
{
    const int count = amounts_count(amounts, smaller);
    return count > 1 && 4 * count >= amounts->count && (smaller <= 0 || larger % smaller == 0);
}
