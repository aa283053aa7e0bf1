/* The verdict on every node. A pure function of reports and criteria. */
#pragma once

#include "pure/judge/accept/criteria.h"

enum { ACCEPTANCE_VERSION = 1 };
enum { HISTORY_LEAST = 4 }; /* periods of a burn that it takes to see decay */

/* The reports have passed report_check. Gives a report's "acceptance" member, which the caller
 * deletes. */
cJSON *accept_judge(const cJSON *const *reports, int count, struct terms terms);
/* The same for a fleet that fleet_read has read. A fleet can be judged only once. */
struct fleet;
cJSON *accept_judge_fleet(struct fleet *fleet, struct terms terms);
/* What the command exits with. */
enum status acceptance_status(const cJSON *acceptance);

/* Of an item of a report's "nodes"; 0 unless they make an RDMA fabric. */
int count_fabric_ports(const cJSON *facts);

/* Criteria that the nodes which passed meet with room to spare; the caller deletes them. The
 * reports are those that the verdict is on. What the `applied` criteria allowed is kept; NULL
 * stands for the reports' own. */
cJSON *criteria_from(const cJSON *acceptance, const cJSON *const *reports, int count,
                     const cJSON *applied);
