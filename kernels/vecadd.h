#pragma once

#include "kernels/kernel.h"

/* How many ways there are to run it: launch shapes, or instruction sets. Choice 0 is the usual
 * best. */
KERNEL_API int kernel_vecadd_choices(void);
/* a, b and c (count)
 * c = a + b. The buffers are aligned to 64 bytes. */
KERNEL_API int kernel_vecadd(struct queue queue, int choice, const float *a, const float *b,
                             float *c, uint64_t count);
