/* The product's own kernel sources, compiled for the host. */
#include "host_kernels.cuh"

#include "kernels/cuda/collective.cuh"
#include "kernels/cuda/count.cuh"
#include "kernels/cuda/matmul.cuh"
#include "kernels/cuda/vecadd.cuh"
#include "kernels/cuda/verify.cuh"

SIMULATE(vecadd, true);
SIMULATE(matmul_naive, true);
SIMULATE(matmul_tiled, true);
SIMULATE(matmul_tiled_ragged, true);
SIMULATE(count_launch, true);
SIMULATE(count_check, false);
SIMULATE(collective_fill, false);
SIMULATE(collective_check, false);
SIMULATE(pattern_fill, false);
SIMULATE(pattern_check, false);
SIMULATE(operand_fill, false);
SIMULATE(product_check, false);
