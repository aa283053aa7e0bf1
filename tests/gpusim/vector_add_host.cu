/* The example's kernel, compiled for the host. The program has its launch stub under the same name,
 * so here the function gets another. SIMULATE_FOR still lists it by the name as written. */
#include "host_kernels.cuh"

#define vector_add vector_add_on_host
#include "examples/programs/vector_add.cuh"

SIMULATE_FOR(SIM_ANY_GPU, 1, vector_add, true);
