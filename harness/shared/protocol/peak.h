/* The limits of a GPU's hardware, where they can be known. */
#pragma once

#include <math.h>

#include "kernels/dtype.h"
#include "shared/machine/probe.h"

struct peak {
    double rate; /* of one GPU; NaN if unknown */
    const char *source;
};

#define PEAK_UNKNOWN ((struct peak){.rate = NAN, .source = "unknown"})

/* In GFLOP/s. */
struct peak arithmetic_peak(const struct gpu *gpu, enum dtype dtype);
/* In GB/s: of its own memory, and of its link to the host in that many directions at once. */
struct peak memory_peak(const struct gpu *gpu);
struct peak link_peak(const struct gpu *gpu, double directions);
