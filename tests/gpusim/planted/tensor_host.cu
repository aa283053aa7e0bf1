#include "host_kernels.cuh"

#include "planted/tensor.cuh"

SIMULATE(exchange, false);
SIMULATE_SM80(warp_product, false);
SIMULATE_SM90A(group_product, false);
SIMULATE_CLUSTER(cluster_product, true, 2);
SIMULATE_CLUSTER(small_steps, false, 2);
