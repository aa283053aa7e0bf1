/* The roll call finds out which ranks never reached a collective. A rank that has waited long in
 * one reports to rank 0 that it is there, and rank 0's watchdog names those that have not reported.
 */
#pragma once

#include "rank/cluster/cluster.h"

/* Both are collective. */
void roll_call_open(const struct cluster *cluster);
void roll_call_close(void);

/* Every rank calls these before and after it waits in a collective. */
void roll_call_begin(void);
void roll_call_end(void);
/* Call it repeatedly while a collective is overdue. */
void roll_call_take(void);

/* If the job ends because the ranks of one host never arrived, rank 0 calls this first. */
typedef void silent_host_taker(void *context, const char *host);
void roll_call_on_silent_host(silent_host_taker *take, void *context);
