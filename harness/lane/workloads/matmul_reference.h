/* What a matrix product is checked against. */
#pragma once

#include "kernels/verify.h"

struct matmul_inputs {
    struct operand a, b;
};
struct matmul_inputs matmul_inputs(enum dtype dtype, struct shape shape);

/* The PERIOD_A x PERIOD_B dot products that make up C, worked out on the host in f64. The table is
 * kept for the life of the process and shared by its lanes. */
const double *matmul_reference(enum dtype dtype, struct shape shape);

/* The error that rounding can explain. */
struct product matmul_tolerance(enum dtype dtype, struct shape shape);
