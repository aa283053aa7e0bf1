/* The steps of accept_judge, in its order. Each adds problems and notes to the fleet. */
#pragma once

#include "pure/judge/accept/problems.h"

void note_scope(struct fleet *fleet);      /* what was not asked for, or cannot be tested */
void judge_health(struct fleet *fleet);    /* doctor's findings, counters, Xids, links */
void judge_versions(struct fleet *fleet);  /* against the criteria and the other nodes */
void judge_inventory(struct fleet *fleet); /* GPUs and ports against what is usual */
void judge_faults(struct fleet *fleet);    /* wrong results, crashes, hangs */
void judge_clocks(struct fleet *fleet);    /* throttling and decay */
void judge_speed(struct fleet *fleet);     /* outliers and floors */
void judge_rules(struct fleet *fleet);     /* floors of the criteria that no figure was held to */
void judge_links(struct fleet *fleet);     /* single slow links within a node */
void judge_network(struct fleet *fleet);   /* the way that NCCL took, and single slow links */
void judge_coverage(struct fleet *fleet);  /* required tests that did not run */

/* How much further a figure may fall short if only the default power limit held the clocks. At the
 * same power limit, healthy GPUs run at different clocks. */
double power_allowance(const struct figure *figure);
/* Why the clocks were held down, other than by the power limit; or NULL. */
const char *harmful_throttle(const struct figure *figure);
