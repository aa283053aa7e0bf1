/* Why GPUs cannot be used: each cause with its evidence and its fix. Nothing here changes the
 * machine, or loads a driver into this process. */
#pragma once

#include "rank/doctor/findings.h"
#include "shared/machine/discover.h"

/* What stands between this process and a list of GPUs. If the probe found none, there is at least
 * one error. */
void diagnose_access(const struct discovery *discovery, struct findings *findings);
/* Only what is wrong with the visible list. */
void diagnose_list(const struct discovery *discovery, struct findings *findings);
/* The state of one GPU, as NVML tells it. */
void diagnose_gpu(const struct installed_gpu *gpu, struct findings *findings);
/* The limits that NCCL runs into. */
void diagnose_limits(struct findings *findings);
/* Runs a kernel on each of the probe's GPUs that is `wanted`, all at once, and notes in `healthy`
 * which got it right. Call diagnose_gpu() first, so that a closed GPU is reported only once. */
void diagnose_by_kernel(const struct discovery *discovery, const bool *wanted, double seconds,
                        bool *healthy, struct findings *findings);
