/* The lane's side of the mpi transport: its rank runs and times the steps of the order at hand,
 * and the data makes one trip each way. */
#pragma once

#include "lane/job/job.h"
#include "shared/protocol/link.h"

/* The answer has the window, or the latencies. */
enum status staging_run(int link, struct job *job, struct order *answer);
/* Zeroed memory that the rank can map through the descriptor. */
enum status staging_share(uint64_t bytes, void **memory, int *fd);
/* The same as the job's staged_memory and staged_fd, which end with it. */
enum status staging_open(struct job *job, uint64_t bytes);
