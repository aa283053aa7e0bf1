/* Takes the whole plan. Collective. */
#pragma once

#include "rank/cluster/session.h"

/* Calls `changed` on every rank whenever the record has news. */
void measure_plan(struct session *session, void (*changed)(void *context), void *context);
