/* The least that a launch can do and still be counted. Counters start at all ones, as poison. */
#pragma once

#include "kernels/verify.h"

/* Adds one to the counter. */
KERNEL_API int kernel_count(struct queue queue, uint64_t *counter);
/* counters (slots.count), slots.stride apart
 * Each should have been counted up `launches` times, and at least once. */
KERNEL_API int kernel_count_check(struct queue queue, const uint64_t *counters, struct slots slots,
                                  uint64_t launches, struct tally *tally);
