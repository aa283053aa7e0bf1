/* The lane's side of the mpi transport: its rank runs and times the steps of the order at hand,
 * and the data makes one trip each way. */
#pragma once

#include "lane/job/job.h"
#include "shared/protocol/link.h"

/* The answer has the window, or the latencies. */
enum status staging_run(int link, struct job *job, struct order *answer);
/* Zeroed memory that the rank can map through the descriptor. */
enum status staging_share(uint64_t bytes, void **memory, int *fd);
