#include "host_kernels.cuh"

#include "planted/kernels.cuh"

SIMULATE(count_up, false);
SIMULATE(copy_four, false);
SIMULATE(reverse_twice, false);
SIMULATE(trade_twice, false);
