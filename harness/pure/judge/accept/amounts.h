/* How much of something each of several comparable nodes or GPUs has: GPUs, links, Gb/s. */
#pragma once

#include <stdbool.h>

struct amounts {
    int *values;
    int count;
};

void amounts_add(struct amounts *amounts, int value);
/* Call it once, after the last amounts_add and before the others. The caller frees `values`. */
void amounts_sort(struct amounts *amounts);

int amounts_count(const struct amounts *amounts, int value);
/* These two look at the others: they leave out one item with the value `own`, and give `own` if no
 * item is left. The first gives the largest amount that more than half of the others reach, and the
 * second the largest that at least a quarter reach. */
int amounts_usual(const struct amounts *amounts, int own);
int amounts_high(const struct amounts *amounts, int own);

/* A fleet may have two sizes of node by design, such as 4 and 8 GPUs. The smaller is taken as
 * intended if several nodes and a quarter of all have it, and it divides the larger. */
bool amounts_show_design(const struct amounts *amounts, int smaller, int larger);
