#include "host_kernels.cuh"

#include "layouts/probe.cuh"

SIMULATE_SM90A(probe, false);
