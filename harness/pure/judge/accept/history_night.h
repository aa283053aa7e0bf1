/* The parts of history_read. Each adds the fleet of one night to the night that was added last. */
#pragma once

#include "pure/judge/accept/fleet.h"
#include "pure/report/history.h"

void history_read_verdicts(struct history *history, struct fleet *fleet, struct terms terms);
void history_read_figures(struct history *history, const struct fleet *fleet);
