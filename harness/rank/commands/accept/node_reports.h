/* Each node's own part of the report, saved on that node: what is left if MPI dies. */
#pragma once

#include "rank/cluster/cluster.h"
#include "shared/base/output.h"

/* A report for each entry of the report's "nodes", in their order, with that node's ranks, facts
 * and figures. The caller deletes the list. */
cJSON *report_split(const cJSON *report);

/* Collective. On a node's first rank, checks that its file can be written. */
enum status node_report_open(const struct cluster *cluster, const char *folder,
                             struct output *output);
/* Collective. `report` counts on rank 0, and its "nodes" are in order of their first ranks. */
enum status node_reports_save(const struct cluster *cluster, const cJSON *report,
                              const struct output *output);
