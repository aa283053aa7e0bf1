/* The process's standard output and error: noticing that output was lost, and getting them past an
 * mpirun, which would drop what it cannot write and still exit 0. */
#pragma once

#include "shared/base/status.h"

/* First thing in main. */
void streams_open(void);
/* Flushes standard output, and fails with the first cause if any of it was lost. */
enum status streams_check(void);
/* From now on a closed pipe or a file size limit fails the write, and does not kill the process.
 * Programs that we start by exec inherit this. */
void streams_survive_failure(void);

/* Just before this process becomes mpirun: leaves a child that holds both streams for rank 0. */
enum status streams_offer(void);
#define STREAMS_OFFER_VARIABLE "GPUBENCH_STREAMS"
/* On rank 0: takes them in place of mpirun's pipes, if they were offered. */
void streams_adopt(void);
