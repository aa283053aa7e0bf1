/* The verdict on every node. A pure function of reports and criteria. */
#pragma once

#include "pure/judge/accept/fleet.h"

enum { ACCEPTANCE_VERSION = 1 };
enum { HISTORY_LEAST = 4 }; /* periods of a burn that it takes to see decay */

/* The reports have passed report_check, and the criteria, which may be NULL, criteria_check.
 * `required` is a set of tests, or 0 for those that the reports set out to take. Gives a report's
 * "acceptance" member, which the caller deletes. */
cJSON *accept_judge(const cJSON *const *reports, int count, const cJSON *criteria,
                    unsigned required);
/* What the command exits with. */
enum status acceptance_status(const cJSON *acceptance);

/* The steps of accept_judge. */
void judge_health(struct fleet *fleet);    /* doctor's findings, counters, Xids, links */
void judge_inventory(struct fleet *fleet); /* GPUs, ports and versions against what is usual */
void judge_faults(struct fleet *fleet);    /* wrong results, crashes, hangs */
void judge_speed(struct fleet *fleet);     /* outliers and floors */
void judge_network(struct fleet *fleet);   /* the way that NCCL took, and single slow links */
void judge_links(struct fleet *fleet);     /* single slow links within a node */
void judge_clocks(struct fleet *fleet);    /* throttling and decay */

/* Shared by those that judge figures. */
double outlier_margin(const struct fleet *fleet);
/* How much more it takes where only the default power limit held the clocks: chips differ in what
 * they make of the same power. */
double power_allowance(const struct figure *figure);
/* The name of a reason, other than the power limit, for which the clocks were held down; or NULL.
 */
const char *harmful_throttle(const struct figure *figure);

/* Criteria that this fleet meets with some room to spare; the caller deletes them. The reports are
 * those that the verdict is on. */
cJSON *criteria_from(const cJSON *acceptance, const cJSON *const *reports, int count);
