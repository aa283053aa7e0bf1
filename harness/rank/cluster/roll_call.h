/* Who has not come to a meeting of the ranks. A rank that has waited long tells rank 0 so, and
 * rank 0's watchdog names the others. */
#pragma once

#include "rank/cluster/cluster.h"

/* Both are collective. */
void roll_call_open(const struct cluster *cluster);
void roll_call_close(void);

/* Around every meeting, on every rank. */
void roll_call_begin(void);
void roll_call_end(void);
/* Again and again, while a meeting is overdue. */
void roll_call_take(void);
